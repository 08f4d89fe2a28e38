/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes a report with its long lists, which are made one element at a time to save memory. */
#pragma once

#include "trace/report/report.h"

/* Times are exact to the nanosecond for a quarter of an hour, and carry no binary noise. */
#define REPORT_JSON_FLAGS JSON_REAL_PRECISION(12)

/* Returns false if `write` fails or memory runs out. */
bool report_dump(const struct analysis *analysis, json_t *report, bool is_indented,
		 json_dump_callback_t write, void *out);
