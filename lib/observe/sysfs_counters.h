/* SPDX-License-Identifier: BSD-3-Clause */
/* The files in a port's `counters` and `hw_counters`. */
#pragma once

#include <stdbool.h>

#include "observe/stats.h"

#define SYSFS_COUNTERS_LIFESPAN_MS 1000
#define SYSFS_COUNTERS_MAX (STATS_MAX + 48)

struct sysfs_counters {
	bool written;
	uint64_t values[SYSFS_COUNTERS_MAX]; /* what the files hold */
	uint64_t link_downed;
};

/* Rewrites the files that are out of date, under the port's folder. Returns 0 or a negative errno.
 */
int sysfs_counters_write(struct sysfs_counters *counters, struct device *device,
			 const char *port_path);
