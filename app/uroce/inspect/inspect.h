/* SPDX-License-Identifier: BSD-3-Clause */
/* The forms in which `uroce inspect` shows a report from app/trace. */
#pragma once

#include <stdio.h>

#include "trace/report/dump.h"

/* Returns false without memory. */
bool inspect_print_text(const struct analysis *analysis, const json_t *report);

/* Returns false and sets errno if it can't. */
bool inspect_write_page(FILE *out, const struct analysis *analysis, json_t *report,
			const json_t *plots);
