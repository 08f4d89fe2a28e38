/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads pcap and pcapng, plain or gzipped, frame by frame and in constant memory. */
#pragma once

#include "trace/frame.h"

#define TRACE_ERROR_MAX 384

struct trace_reader;

struct trace_progress {
	uint64_t frames;
	uint64_t bytes_read;
	uint64_t bytes_total; /* 0 for a pipe */
};

typedef void trace_progress_fn(const struct trace_progress *progress, void *context);

/* "-" is standard input. Returns NULL and one line, which does not name the file, in `error`. */
struct trace_reader *trace_open(const char *path, char error[TRACE_ERROR_MAX]);
void trace_close(struct trace_reader *reader);

/* Has trace_next() call `report` every few thousand frames. */
void trace_on_progress(struct trace_reader *reader, trace_progress_fn *report, void *context);

/* False at the end. The frame's pointers last until the next call. */
bool trace_next(struct trace_reader *reader, struct trace_frame *frame);

/* At the end: NULL if the whole file was read, otherwise one line that says why it was not. */
const char *trace_warning(const struct trace_reader *reader);
