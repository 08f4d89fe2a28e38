/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's part of a QP. The code that uses it is in requester/. */
#pragma once

#include "transport/queue/reorder.h"

/* Times are in nanoseconds, and 0 for a timer that is off. Indices are the replay table's. */
struct retry {
	uint64_t timeout_at;
	uint64_t probe_at;
	uint64_t rnr_until;
	uint64_t probe_sent_at; /* 0 once the probe has been acknowledged */
	uint32_t probe_index;	/* of the packet to send as a probe; then, of the one after it */
	uint32_t probe_tail;	/* the replay table's tail when the probe left */
	uint32_t nak_index;
	uint16_t rnr_since_ms; /* when endless RNR retries began, on a clock that wraps */
	uint8_t backoff;
	uint8_t retries_spent;
	uint8_t rnr_retries_spent;
	uint8_t unsignalled; /* small messages so far, up to the one that probes the peer */
	bool probe_due;
	bool nak_handled; /* the NAK for `nak_index` has been acted on */
	bool has_asked;	  /* a probe has followed a NAK, to find out if the peer sends SACKs */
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

/* The latest send time and the highest index of the packets that are known to have arrived. */
struct arrivals {
	uint64_t sent_at;
	uint32_t end; /* one past that index */
};

struct scoreboard {
	struct arrivals latest;
	struct arrivals settled; /* `latest` as it was when `check_at` was set */
	uint64_t check_at;	 /* when packets missing before `settled` count as lost, or 0 */
	uint32_t executed;	 /* the responder has executed all before this index */
	uint32_t lost;		 /* entries in REPLAY_LOST */
	uint32_t cursor;	 /* where the search for a lost entry resumes */
};

struct requester {
	struct replay replay;
	struct retry retry;
	struct scoreboard scoreboard;
	struct reorder_buffer reorder;
	struct write_fault fault; /* Its tag is the WQE's index. */
	uint32_t next_psn;
	uint32_t offset; /* bytes already sent of the WQE at `sq.next` */
	uint32_t rd_atomic_outstanding;
	uint32_t credits_used; /* outstanding messages that need a receive WQE */
	uint32_t credits;      /* end-to-end credits: the peer's receive WQEs */
	uint8_t wr_opcode;     /* of the WQE at `sq.next`, once it has begun */
	bool has_credits;      /* the peer advertises credits */
	bool has_local_ops;    /* it has bound or invalidated a window */
	bool draining;	       /* in SQD, with WQEs still outstanding */
};
