/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/progress_line.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* A terminal has one line rewritten; a log gets a new line each time. */
#define TERMINAL_PROGRESS_MS 250
#define LOG_PROGRESS_MS 2000

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void show(struct trace_watcher *watcher, const struct trace_progress *progress)
{
	struct progress_line *line = (struct progress_line *)watcher;
	const uint64_t now = now_ms();

	if (now - line->last_ms < (line->on_terminal ? TERMINAL_PROGRESS_MS : LOG_PROGRESS_MS))
		return;
	progress_line_clear(line);
	line->last_ms = now;
	line->shown = true;
	fprintf(stderr, "uroce: %s %" PRIu64 " frames", progress->deed, progress->frames);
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
		.last_ms = now_ms(),
	};
}

void progress_line_clear(struct progress_line *line)
{
	if (line->shown && line->on_terminal)
		fputs("\033[K", stderr);
	line->shown = false;
}
