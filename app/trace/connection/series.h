/* SPDX-License-Identifier: BSD-3-Clause */
/* Points for a plot. When there are too many, every other one goes, so they stay evenly spread. */
#pragma once

#include <stdint.h>

#define SERIES_POINTS_MAX 512

struct point {
	uint64_t time_ns;
	int64_t position;
	uint64_t frame;
};

struct series {
	struct point *points; /* for the owner to free() */
	uint64_t offered;
	uint16_t count;
	uint16_t capacity;
	uint8_t thinning; /* one point in 2^thinning is kept */
};

/* Without memory, the point is left out. */
void series_add(struct series *series, struct point point);
