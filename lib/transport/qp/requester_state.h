/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's part of a QP. The code that uses it is in requester/. */
#pragma once

#include "transport/queue/reorder.h"

/* Times are in nanoseconds, and 0 for a timer that is off. Indices are the replay table's. */
struct retry {
	uint64_t timeout_at;
	uint64_t probe_at;
	uint64_t rnr_until;
	uint64_t probe_sent_at; /* 0 once it has been answered */
	uint32_t probe_index;	/* of the packet to send as a probe; then, of the one after it */
	uint32_t probe_tail;	/* the table's, when the probe left */
	uint32_t nak_index;
	uint8_t backoff;
	uint8_t retries_spent;
	uint8_t rnr_retries_spent;
	bool probe_due;
	bool nak_handled; /* the one for `nak_index` */
	bool has_asked;	  /* a NAK has been answered with a probe */
	bool peer_sacks;
	bool lossy; /* it has had to recover before */
};

static inline bool retry_in_rnr_wait(const struct retry *retry)
{
	return retry->rnr_until != 0;
}

static inline uint64_t retry_deadline(const struct retry *retry)
{
	if (retry->rnr_until)
		return retry->rnr_until;
	if (retry->timeout_at && (!retry->probe_at || retry->timeout_at < retry->probe_at))
		return retry->timeout_at;
	return retry->probe_at;
}

/* How far the packets that are known to have arrived reach. */
struct arrivals {
	uint64_t sent_at;
	uint32_t end; /* an index */
};

struct scoreboard {
	struct arrivals latest;
	struct arrivals settled; /* the same, as it was when `check_at` was set */
	uint64_t check_at;	 /* when what is still missing from those is lost, or 0 */
	uint32_t executed;	 /* the responder has carried out all before this index */
	uint32_t lost;		 /* entries in that state */
	uint32_t cursor;	 /* none before it can be sent again now */
};

struct requester {
	struct replay replay;
	struct retry retry;
	struct scoreboard scoreboard;
	struct reorder_buffer reorder;
	uint32_t next_psn;
	uint32_t offset;		/* how much of the request at `sq.next` has been sent */
	uint32_t rd_atomic_outstanding; /* READ requests and atomics outstanding */
	uint32_t credits_used;		/* by outstanding messages, at the peer */
	uint32_t credits;		/* receive requests that the peer said it had for them */
	uint8_t wr_opcode;		/* of the request at `sq.next`, once it has begun */
	bool has_credits;		/* the peer tells its credits */
	bool faulted;			/* a response could not be stored */
	bool draining;			/* in SQD, with requests still outstanding */
};
