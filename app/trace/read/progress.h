/* SPDX-License-Identifier: BSD-3-Clause */
/* How a long pass over a capture lets its caller show that it is getting on. */
#pragma once

#include <stdint.h>

#define TRACE_PROGRESS_FRAMES 4096

struct trace_progress {
	const char *action; /* such as "read" */
	uint64_t frames;
	uint64_t bytes_read;
	uint64_t bytes_total; /* 0 if that is not known */
};

struct trace_watcher {
	/* Called once in TRACE_PROGRESS_FRAMES frames. */
	void (*report)(struct trace_watcher *watcher, const struct trace_progress *progress);
};
