/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Delayed ACKs. In request-reply traffic, an ACK waits to leave with the program's reply. Alone it
 * would wake the peer's worker once more, which is a third of the latency where workers sleep. ACKs
 * are delayed once several in a row were soon followed by a reply. One that times out stops that
 * for a long while, since the peer may be waiting for just that ACK.
 *
 * A NIC acknowledges at once, so a send completes before its reply arrives. To keep that order, a
 * delayed ACK leaves ahead of the next request to its peer, on whichever RC QP that is posted.
 *
 * Nobody waits for the ACK of a request that is not signalled. Between two of our own QPs a small
 * one asks for none (see asks_for_ack()), and one ACK covers all those of WAIT_PAUSE_NS.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi/wait.h"

struct ack_delay {
	uint64_t until;		/* when the delayed ACK must leave, or 0 */
	uint64_t unasked_until; /* the same for messages that have asked for none */
	uint32_t asked_at; /* the low bits of when the ACK that awaits a reply became due, or 0 */
	int32_t replies;
};

/* An ACK is due, and the requester has nothing to send. Returns true if it should wait. */
static inline bool ack_delay_holds(struct ack_delay *delay, uint64_t now)
{
	if (delay->until) {
		if (now >= delay->until)
			*delay = (struct ack_delay){.replies = -WAIT_BACKOFF_MAX};
	} else if (delay->asked_at) {
		/* Two ACKs with no request between them. */
		delay->replies = delay->replies < 0 ? delay->replies : 0;
		delay->asked_at = (uint32_t)now | 1;
	} else {
		delay->asked_at = (uint32_t)now | 1;
		delay->until = delay->replies >= WAIT_DIALOGUE_REPLIES ? now + WAIT_PAUSE_NS : 0;
	}
	return delay->until != 0;
}

/* A message has ended without asking for an ACK. */
static inline void ack_delay_unasked(struct ack_delay *delay, uint64_t now)
{
	if (!delay->unasked_until)
		delay->unasked_until = now + WAIT_PAUSE_NS;
}

/* Another packet has come, or there is more to send than the ACK. */
static inline void ack_delay_cancel(struct ack_delay *delay)
{
	delay->until = 0;
}

/* The program has posted. */
static inline void ack_delay_replied(struct ack_delay *delay, uint64_t now)
{
	if (delay->asked_at &&
	    (delay->until || ((uint32_t)now | 1) - delay->asked_at <= WAIT_POLL_NS))
		delay->replies += delay->replies < WAIT_DIALOGUE_REPLIES;
	else if (delay->asked_at && delay->replies > 0)
		delay->replies = 0;
	delay->asked_at = 0;
}
