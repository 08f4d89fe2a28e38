/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/timeline.h"

#include <sys/param.h>

#include "trace/read/frame.h"

static void append(struct timeline *timeline, struct timeline_event event)
{
	struct timeline_event *last =
		timeline->count ? &timeline->events[timeline->count - 1] : NULL;

	if (last && elapsed_ns(last->start_ns, event.start_ns) < timeline->resolution_ns) {
		last->start_ns = MIN(last->start_ns, event.start_ns);
		last->end_ns = MAX(last->end_ns, event.end_ns);
		last->count += event.count;
	} else {
		timeline->events[timeline->count++] = event;
	}
}

void timeline_add(struct timeline *timeline, uint64_t start_ns, uint64_t end_ns, uint64_t frame)
{
	while (timeline->count == TIMELINE_EVENTS_MAX) {
		timeline->resolution_ns = 2 * timeline->resolution_ns + 1;
		timeline->count = 0;
		for (unsigned int i = 0; i < TIMELINE_EVENTS_MAX; i++)
			append(timeline, timeline->events[i]);
	}
	append(timeline, (struct timeline_event){start_ns, end_ns, frame, 1});
}
