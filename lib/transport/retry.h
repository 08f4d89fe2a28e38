/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * When an RC requester sends again. Each function is named for what happened, and this file alone
 * decides which of three timers runs:
 *
 * - The ACK timeout is the specification's. It spends a retry and goes back N.
 * - The probe timer is ours. After about two round trips of silence it resends the oldest packet
 *   and spends nothing, so that a lost NAK, resend or tail does not cost a whole timeout.
 * - The RNR wait stops the other two, and all sending.
 *
 * A gap is repaired by sending only the missing packet, twice, which asks the peer to use what it
 * kept (kept.h). A peer that answers for that packet alone gets go-back-N, and is seldom asked
 * again.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct headers;
struct qp;

/* Times are in nanoseconds, and 0 for a timer that is off. */
struct retry {
	uint64_t timeout_at;
	uint64_t probe_at;
	uint64_t rnr_until;
	uint64_t timed_at; /* when `timed_psn` was sent, if a round trip is being measured */
	uint32_t timed_psn;
	uint32_t probed_psn;
	uint32_t round_trip; /* smoothed; 0 until measured */
	uint32_t round_trip_spread;
	uint8_t backoff;
	uint8_t retries_spent;
	uint8_t rnr_retries_spent;
	uint8_t trust;	      /* answers for the resent packet alone that we put down to loss */
	uint8_t distrust;     /* gaps to go back N for, the next time that the peer disappoints */
	uint8_t rewinds_left; /* before the peer is asked again */
	bool probe_due;	 /* the oldest packet is to be sent again, for the timer or to repair */
	bool half_asked; /* the first of its two copies has gone */
	bool probe_unanswered;
	bool repairing; /* that probe follows a NAK */
	bool lossy;	/* it has had to recover before */
	bool went_back; /* and nothing has been acknowledged since */
	bool ambiguous; /* an ACK could be for an earlier transmission, so it can't be timed */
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

/* 0 for a QP that waits for ever. */
uint64_t retry_ack_timeout(const struct qp *qp);

/* True if the probe that is due should be sent twice, to ask. */
bool retry_probe_asks(const struct qp *qp);

void retry_packet_sent(struct qp *qp, const struct headers *headers);
void retry_probe_sent(struct qp *qp);

/* Everything before `psn` has been acknowledged, and some of it just now. */
void retry_progress(struct qp *qp, uint32_t psn);

/* An ACK, after any progress that it brought. */
void retry_ack_arrived(struct qp *qp, uint32_t psn);

/* A NAK or a later response says that the oldest packet, or its response, was lost. */
void retry_gap_seen(struct qp *qp);

/* An RNR NAK for the oldest packet. */
void retry_rnr_seen(struct qp *qp, uint8_t timer_code);

void retry_expire(struct qp *qp);
