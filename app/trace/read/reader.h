/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads pcap and pcapng, compressed or not, packet by packet and in constant memory. */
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

/* NULL at the end. The frame lasts until the next call. */
struct trace_frame *trace_next(struct trace_reader *reader);

/* At the end: NULL if the whole file was read, otherwise one line that says why it was not. */
const char *trace_warning(const struct trace_reader *reader);
