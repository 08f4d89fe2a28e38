/* SPDX-License-Identifier: BSD-3-Clause */
/* The RoCEv2 frames of a capture, in memory. */
#pragma once

#include "port/error.h"
#include "trace/copies.h"
#include "trace/reader.h"
#include "trace/replay/record.h"

#define RECORDING_BYTES_MAX (1ULL << 30)

struct recording {
	struct records frames;
	uint64_t bytes; /* that they take */
	struct copy_filter copy_filter;
	uint64_t foreign; /* RoCEv1, vendor opcodes and other managers' datagrams: left out */
	uint64_t damaged; /* malformed, or with a wrong ICRC: left out */
	uint64_t first_damaged;
	char warning[TRACE_ERROR_MAX]; /* empty if the whole file was read */
};

/* Returns 0, or a negative errno if the file has nothing that could be replayed. */
int recording_load(struct recording *recording, const char *path, struct error *error);
