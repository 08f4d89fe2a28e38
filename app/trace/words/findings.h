/* SPDX-License-Identifier: BSD-3-Clause */
/* What a capture shows, in plain words. However long the capture, the list stays short. */
#pragma once

#include <stddef.h>

#include "trace/words/phrase.h"

#define FINDINGS_PER_KIND 100
#define FINDINGS_PER_FLOW_AND_KIND 5
#define FINDING_TEXT_MAX 512

/* An error ended a connection or an attempt at one; a warning cost time; a note did neither. */
#define FINDING_KINDS(X)           \
	X(lost_request, warning)   \
	X(lost_response, warning)  \
	X(lost_ack, warning)       \
	X(timeout, warning)        \
	X(unanswered, error)       \
	X(out_of_order, warning)   \
	X(rnr_wait, warning)       \
	X(rnr_unresolved, error)   \
	X(invalid_request, error)  \
	X(remote_access, error)    \
	X(remote_operation, error) \
	X(unknown_nak, error)      \
	X(congestion, warning)     \
	X(pause_stall, warning)    \
	X(pause_storm, warning)    \
	X(cm_rejected, error)      \
	X(cm_lost, warning)        \
	X(cm_too_early, warning)   \
	X(cm_unanswered, error)    \
	X(bad_icrc, warning)       \
	X(malformed, warning)      \
	X(not_captured, note)      \
	X(gap, note)               \
	X(one_direction, note)     \
	X(cut, note)               \
	X(copies, note)            \
	X(sampled, note)           \
	X(roce_v1, note)           \
	X(unknown_opcode, note)    \
	X(untracked, note)

enum finding_kind {
#define X(name, severity) FINDING_##name,
	FINDING_KINDS(X)
#undef X
	FINDING_KIND_COUNT
};

/* The part of a flow that findings refer to. */
struct finding_scope {
	uint32_t connection; /* from 1, once the capture has been read */
	uint8_t listed[FINDING_KIND_COUNT];
};

struct finding {
	enum finding_kind kind;
	uint64_t frame;			   /* the first to look at */
	const struct finding_scope *scope; /* NULL if it is about no one connection */
	const char *side; /* of the capture points, where a packet was lost; or NULL */
	char text[FINDING_TEXT_MAX];
};

struct findings {
	size_t count;
	unsigned int listed[FINDING_KIND_COUNT];
	uint64_t omitted[FINDING_KIND_COUNT];
	struct finding list[FINDING_KIND_COUNT * FINDINGS_PER_KIND];
};

/* Returns NULL if it is only counted. */
__attribute__((format(printf, 5, 6))) struct finding *
findings_add(struct findings *findings, enum finding_kind kind, struct finding_scope *scope,
	     uint64_t frame, const char *format, ...);

/*
 * Adds on which side of several capture points a packet was lost. `seen` is how many showed it, and
 * `usual` how many showed a later one that went the same way. The finding may be NULL.
 */
void finding_locate(struct finding *finding, unsigned int seen, unsigned int usual,
		    const struct ip_addr *src, const struct ip_addr *dst);

/* Into the order of their frames. */
void findings_sort(struct findings *findings);

const char *finding_name(enum finding_kind kind);
const char *finding_severity(enum finding_kind kind);

/* How often something happened, and where first. */
struct tally {
	uint64_t count;
	uint64_t first_frame;
};

static inline void tally_add(struct tally *tally, uint64_t count, uint64_t frame)
{
	if (!tally->count)
		tally->first_frame = frame;
	tally->count += count;
}

/* "frame 7", "3 frames, starting with frame 7" */
struct phrase phrase_frames(const struct tally *tally);
