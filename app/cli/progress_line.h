/* SPDX-License-Identifier: BSD-3-Clause */
/* Shows on standard error how far a long pass over a capture has come. */
#pragma once

#include <stdbool.h>

#include "trace/read/progress.h"

struct progress_line {
	struct trace_watcher watcher;
	bool on_terminal;
	bool shown;
	double shown_at;
};

struct progress_line progress_line_start(void);

/* Call this before printing anything else. */
void progress_line_clear(struct progress_line *line);
