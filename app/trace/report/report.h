/* SPDX-License-Identifier: BSD-3-Clause */
/* A finished analysis as JSON, from which the text and the page are made too. */
#pragma once

#include <jansson.h>

#include "trace/analysis.h"

/*
 * The members that doc/captures.md lists, with null for `connections` and `cm_exchanges`. `warning`
 * may be NULL. Returns NULL without memory.
 */
json_t *report_create(const struct analysis *analysis, const char *path, const char *warning);

/* These show the elements of those two, one at a time. They return false without memory. */
typedef void report_visitor(const json_t *element, void *cookie);
bool report_connections(const struct analysis *analysis, report_visitor *visit, void *cookie);
bool report_exchanges(const struct analysis *analysis, report_visitor *visit, void *cookie);

/*
 * The points of at most `limit` connections, those with findings first, by their `id`. For each
 * direction there is an object with `first_psn` and arrays of [seconds, PSNs since then, frame].
 */
json_t *report_plots(const struct analysis *analysis, size_t limit);
