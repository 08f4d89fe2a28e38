/* SPDX-License-Identifier: BSD-3-Clause */
/* The bytes of a file, decompressed if it is compressed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "trace/read/progress.h"

#define SOURCE_TAKE_MAX (1U << 20)

struct source;

/* "-" is standard input. Returns NULL and sets errno if it can't be opened. */
struct source *source_open(const char *path);
void source_close(struct source *source);

/* The next `len` bytes, which last until the next call. NULL if there are fewer. */
const uint8_t *source_take(struct source *source, uint32_t len);
bool source_skip(struct source *source, uint32_t len);
bool source_is_at_end(struct source *source);

/* Why the bytes ended before the file did, or NULL. */
const char *source_error(const struct source *source);

void source_measure(const struct source *source, struct trace_progress *progress);
