/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Why a requester went back, in words. A frame is called lost only when one of the two hosts acts
 * as if it was: that it is absent from the capture proves nothing.
 */
#pragma once

#include "trace/connection/flow.h"

/* A sequence or RNR NAK for the requester's packet at this position. */
void recovery_on_nak(struct flow *requester, int64_t position, const struct trace_frame *frame,
		     struct findings *findings);

/* Whether a NAK has asked for the packet at this position since it was last sent. */
bool recovery_awaits(const struct flow *requester, int64_t position);

/* A request that is awaited or not after the one before it, before the history knows of it. */
void recovery_on_go_back(struct flow *requester, int64_t position, const struct trace_frame *frame,
			 struct findings *findings);

/* Any response but a NAK. */
void recovery_on_response(struct flow *requester, int64_t position,
			  const struct trace_frame *frame);

/* A packet that was missing, and that a capture point has shown after all, though late. */
void recovery_on_late(struct flow *requester, int64_t position, const struct trace_frame *frame);

/* Any frame of the requester's. */
void recovery_on_frame(struct flow *requester, const struct trace_frame *frame);

/* Reports the recovery that is open, if any. */
void recovery_close(struct flow *requester, struct findings *findings);

/* Reports a NAK whose request is not in the capture, or that ends the connection. */
void recovery_explain_nak(struct flow *responder, enum nak nak, const struct trace_frame *frame,
			  struct findings *findings);
