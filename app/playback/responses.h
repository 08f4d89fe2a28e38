/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Compares our responses with the recorded ones. We respond at once, so ours come first. ACKs agree
 * if they acknowledge the same PSNs; each NAK and each response with data needs a match.
 */
#pragma once

#include "playback/compare.h"

struct responses {
	struct role role;
	const struct stream *stream;
	const struct records *script;
	struct emitted *emitted;      /* for each of the stream's slots */
	const struct record *arrival; /* the latest request */
	struct phrase latest;	      /* of our responses */
	uint32_t taken;		      /* PSNs */
	uint32_t acknowledged;
	uint32_t msn;
};

/* These two return 0 or -ENOMEM. */
int responses_open(struct responses *responses, const struct role *role,
		   const struct stream *stream, const struct records *script);
int responses_sent(struct responses *responses, const struct record *ours);
void responses_close(struct responses *responses);

/* Where the responder stands after a request, whether or not it has said so. */
void responses_progress(struct responses *responses, uint32_t taken, uint32_t msn);

void responses_expect(struct responses *responses, const struct record *recorded);
