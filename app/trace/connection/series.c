/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/connection/series.h"

#include <stdbool.h>
#include <stdlib.h>

static bool make_room(struct series *series)
{
	const uint16_t capacity = series->capacity ? series->capacity * 2 : 4;
	struct point *points;

	if (series->count == SERIES_POINTS_MAX) {
		series->count /= 2;
		series->thinning++;
		for (size_t i = 0; i < series->count; i++)
			series->points[i] = series->points[2 * i];
		return true;
	}
	points = reallocarray(series->points, capacity, sizeof(*points));
	if (!points)
		return false;
	series->points = points;
	series->capacity = capacity;
	return true;
}

void series_add(struct series *series, struct point point)
{
	if (series->offered++ & ((1ULL << series->thinning) - 1))
		return;
	if (series->count < series->capacity || make_room(series))
		series->points[series->count++] = point;
}
