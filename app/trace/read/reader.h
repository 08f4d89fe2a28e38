/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads pcap and pcapng, plain or gzipped, frame by frame and in constant memory. */
#pragma once

#include "trace/read/frame.h"
#include "trace/read/progress.h"

#define TRACE_ERROR_MAX 384

struct trace_reader;

/* "-" is standard input. Returns NULL and one line, which does not name the file, in `error`. */
struct trace_reader *trace_open(const char *path, char error[TRACE_ERROR_MAX]);
void trace_close(struct trace_reader *reader);

/* Whether writing to `output` would destroy the capture that trace_open() finds at `path`. */
bool trace_would_overwrite(const char *output, const char *path);

/* Has trace_next() tell the watcher how far it has come. */
void trace_watch(struct trace_reader *reader, struct trace_watcher *watcher);

/* False at the end. The frame's pointers last until the next call. */
bool trace_next(struct trace_reader *reader, struct trace_frame *frame);

/* At the end: NULL if the whole file was read, otherwise one line that says why it was not. */
const char *trace_warning(const struct trace_reader *reader);
