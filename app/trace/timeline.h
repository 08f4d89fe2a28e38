/* SPDX-License-Identifier: BSD-3-Clause */
/* When something happened. Once there are too many events, those that lie close are merged. */
#pragma once

#include <stdint.h>

#define TIMELINE_EVENTS_MAX 128

struct timeline_event {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t frame; /* the first */
	uint64_t count;
};

/* Starts as zeros. */
struct timeline {
	uint64_t resolution_ns; /* events that start closer than this are merged */
	unsigned int count;
	struct timeline_event events[TIMELINE_EVENTS_MAX];
};

void timeline_add(struct timeline *timeline, uint64_t start_ns, uint64_t end_ns, uint64_t frame);
