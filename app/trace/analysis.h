/* SPDX-License-Identifier: BSD-3-Clause */
/* All that is learnt from a capture in one pass, in memory that follows its connections. */
#pragma once

#include "trace/handshake.h"
#include "trace/read/copies.h"

struct analysis {
	uint64_t frames;
	uint64_t first_ns;
	uint64_t last_ns;
	struct tally kinds[TRACE_MALFORMED + 1];
	struct tally icrcs[TRACE_ICRC_BAD + 1];
	struct tally opcodes[UINT8_MAX + 1]; /* of RoCEv2 */
	struct tally copies;
	struct tally untracked;
	enum parse_result first_malformation;

	struct flows flows;
	struct handshakes handshakes;
	struct copy_filter copy_filter;
	struct findings findings;
};

/* Returns NULL without memory. */
struct analysis *analysis_create(bool wants_plot);
void analysis_destroy(struct analysis *analysis);

void analysis_add(struct analysis *analysis, const struct trace_frame *frame);

/* Once, after the last frame. */
void analysis_finish(struct analysis *analysis);
