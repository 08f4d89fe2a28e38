/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of a report share. */
#pragma once

#include <jansson.h>

#include "trace/analysis.h"

static inline json_t *count(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static inline json_t *known(bool is_known, uint64_t value)
{
	return is_known ? count(value) : json_null();
}

static inline json_t *host(const struct ip_addr *addr)
{
	return json_string(phrase_host(addr).text);
}

/* Since the first frame, which a later one may precede. */
static inline double seconds_at(const struct analysis *analysis, uint64_t time_ns)
{
	return (double)(int64_t)(time_ns - analysis->first_ns) / 1e9;
}

/* These two take `value`, and turn the container into NULL if memory runs out. */
static inline void append(json_t **array, json_t *value)
{
	if (json_array_append_new(*array, value)) {
		json_decref(*array);
		*array = NULL;
	}
}

static inline void put(json_t **object, const char *key, json_t *value)
{
	if (json_object_set_new(*object, key, value)) {
		json_decref(*object);
		*object = NULL;
	}
}

static inline double mean_us(const struct delays *delays)
{
	return delays->sum_ns / (double)delays->count / 1e3;
}

static inline json_t *describe_delays(const struct delays *delays)
{
	if (!delays->count)
		return json_null();
	return json_pack("{so sf sf sf}", "samples", count(delays->count), "min",
			 (double)delays->min_ns / 1e3, "mean", mean_us(delays), "max",
			 (double)delays->max_ns / 1e3);
}
