/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/progress_line.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"

/* A terminal has one line rewritten; a log gets a new line each time. */
#define TERMINAL_INTERVAL_S 0.25
#define LOG_INTERVAL_S 2

static void show(struct trace_watcher *watcher, const struct trace_progress *progress)
{
	struct progress_line *line = (struct progress_line *)watcher;
	const double now = cli_now();

	if (now - line->shown_at < (line->on_terminal ? TERMINAL_INTERVAL_S : LOG_INTERVAL_S))
		return;
	progress_line_clear(line);
	line->shown_at = now;
	line->shown = true;
	fprintf(stderr, "uroce: %s %" PRIu64 " frames", progress->action, progress->frames);
	if (progress->bytes_total)
		fprintf(stderr, " (%" PRIu64 "%%)",
			progress->bytes_read * 100 / progress->bytes_total);
	fputc(line->on_terminal ? '\r' : '\n', stderr);
}

struct progress_line progress_line_start(void)
{
	return (struct progress_line){
		.watcher.report = show,
		.on_terminal = isatty(STDERR_FILENO),
		.shown_at = cli_now(),
	};
}

void progress_line_clear(struct progress_line *line)
{
	if (line->shown && line->on_terminal)
		fputs("\033[K", stderr);
	line->shown = false;
}
