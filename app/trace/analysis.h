/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * All that is learnt from a capture in one pass, in memory that follows its connections.
 *
 * read/ turns a file into packets, and tells copies from resends. connection/ follows QPs and their
 * CM exchanges. This folder adds what concerns the whole network, and report/ makes the JSON.
 */
#pragma once

#include "trace/connection/handshake.h"
#include "trace/connection/reuse.h"
#include "trace/contents.h"
#include "trace/pauses.h"

enum happening {
	HAPPENING_CNP,
	HAPPENING_CE_MARK,
	HAPPENING_STALL,
	HAPPENING_COUNT
};

struct analysis {
	uint64_t frames;
	uint64_t first_ns;
	uint64_t last_ns;
	struct tally kinds[TRACE_MALFORMED + 1]; /* of frames */
	enum trace_kind latest_kind;
	enum parse_result first_malformation;
	struct contents contents;

	/* Of packets, of which a frame may hold several */
	uint64_t roce_v2_packets;
	struct tally icrcs[TRACE_ICRC_BAD + 1];
	struct tally opcodes[UINT8_MAX + 1]; /* of RoCEv2 */
	uint64_t wrapped[WRAPPER_COUNT];
	struct tally snapped;
	struct tally cut_earlier;
	struct tally headless;
	struct tally sampled;
	struct tally copied;
	struct tally untracked;

	struct flows flows;
	struct handshakes handshakes;
	struct pauses pauses;
	struct timeline timelines[HAPPENING_COUNT];
	struct findings findings;
	struct reuse reuse;
	struct copies copies;
};

/* Returns NULL without memory. */
struct analysis *analysis_create(bool wants_plot);
void analysis_destroy(struct analysis *analysis);

/* Sets the frame's `sighting`. */
void analysis_add(struct analysis *analysis, struct trace_frame *frame);

/* Once, after the last frame. */
void analysis_finish(struct analysis *analysis);
