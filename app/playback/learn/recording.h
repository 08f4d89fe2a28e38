/* SPDX-License-Identifier: BSD-3-Clause */
/* The RoCEv2 frames of a capture, in memory. */
#pragma once

#include "base/error.h"
#include "playback/learn/record.h"
#include "trace/read/reader.h"
#include "trace/words/findings.h"

#define RECORDING_BYTES_MAX (1ULL << 30)

struct recording {
	struct records frames;
	uint64_t bytes; /* that they take */

	/* Frames that are left out */
	uint64_t foreign; /* the sum of the next three */
	uint64_t roce_v1;
	uint64_t unknown_opcodes[UINT8_MAX + 1];
	uint64_t other_mads;  /* to QP 1, but no message that the connection manager knows */
	struct tally damaged; /* malformed, or with a wrong ICRC */
	char warning[TRACE_ERROR_MAX]; /* empty if the whole file was read */
};

/* Returns 0, or a negative errno if the file has nothing that could be played back. */
int recording_load(struct recording *recording, const char *path, struct trace_watcher *watcher,
		   struct error *error);
