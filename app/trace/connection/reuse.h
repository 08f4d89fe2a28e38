/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Without a CM exchange, nothing announces a new connection that has an old one's QP numbers. Its
 * first request looks like a resend or like a gap in the capture, and often only the answer tells.
 * Frames wait here, in their order, until that has come.
 */
#pragma once

#include "cm/mad.h"
#include "trace/connection/flow.h"

#define REUSE_WAITING_MAX 4096

/* Starts as zeros. */
struct reuse {
	unsigned int first;
	unsigned int count;
	unsigned int scanned;	 /* of those after the first, for its answer */
	bool has_strange_answer; /* to a QP that the capture has not shown before */
	bool is_explained;	 /* the old QP was answered, or another one has asked */

	/* Of the pointers in a frame that has waited, only those to these copies are valid. */
	struct waiting_frame {
		struct trace_frame frame;
		uint8_t macs[2][MAC_LEN];
		uint8_t bytes[CM_MAD_LEN]; /* a MAD, or the payload of what is not RoCE */
	} waiting[REUSE_WAITING_MAX];
};

/*
 * These two end a frame's flow if the frame begins a new connection. The first returns false if
 * the frame has to wait. Then call the second until it returns NULL, with `is_at_end` at the end.
 */
bool reuse_admit(struct reuse *reuse, struct flows *flows, const struct trace_frame *frame);
const struct trace_frame *reuse_release(struct reuse *reuse, struct flows *flows, bool is_at_end);
