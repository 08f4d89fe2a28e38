/* SPDX-License-Identifier: BSD-3-Clause */
/* A finished analysis as JSON, from which the text and the page are made too. */
#pragma once

#include <jansson.h>

#include "trace/analysis.h"

/* The members that doc/captures.md lists. `warning` may be NULL. Returns NULL without memory. */
json_t *report_create(const struct analysis *analysis, const char *path, const char *warning);

/*
 * The points of at most `limit` connections, those with findings first, by their `id`. For each
 * direction there is an object with `first_psn` and arrays of [seconds, PSNs since then, frame].
 */
json_t *report_plots(const struct analysis *analysis, size_t limit);
