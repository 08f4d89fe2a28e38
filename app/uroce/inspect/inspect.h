/* SPDX-License-Identifier: BSD-3-Clause */
/* The forms in which `uroce inspect` shows a report from app/trace. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Times are exact to the nanosecond for a quarter of an hour, and carry no binary noise. */
#define INSPECT_JSON_FLAGS JSON_REAL_PRECISION(12)

void inspect_print_text(const json_t *report);

/* Returns false and sets errno if it can't. */
bool inspect_write_page(FILE *out, const json_t *report, const json_t *plots);
