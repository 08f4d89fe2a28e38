/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an RC requester does about NAKs and silence. Each function is named for what happened, and
 * this file alone decides which of three timers runs:
 *
 * - The ACK timeout is the specification's. It spends a retry and goes back N.
 * - The probe timer is ours. After about two round trips of silence it resends the oldest packet
 *   and spends nothing, so that a lost NAK, resend or tail does not cost a whole timeout.
 * - The RNR wait stops the other two, and all sending.
 *
 * The first NAK is answered with a probe too, which finds out whether the responder sends SACKs
 * (sack.h). One that does not gets go-back-N.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct qp;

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

/* 0 for a QP that waits for ever. */
uint64_t qp_ack_timeout(const struct qp *qp);

void retry_packet_sent(struct qp *qp);

/* `end` is the index after the probe's PSNs. */
void retry_probe_sent(struct qp *qp, uint32_t end);

/* Something has arrived that had not before. */
void retry_progress(struct qp *qp);

/* An ACK of all before `end`, after any progress that it brought. */
void retry_ack_arrived(struct qp *qp, uint32_t end);

/* The responder has answered a probe, and reported all that it has. */
void retry_probe_acked(struct qp *qp);

/* A sequence NAK. */
void retry_gap_seen(struct qp *qp, uint32_t index);

/* An RNR NAK for the oldest packet. */
void retry_rnr_seen(struct qp *qp, uint8_t timer_code);

/* The oldest response can't be stored yet. It is asked for again after a pause. */
void retry_page_fault(struct qp *qp);

void retry_expire(struct qp *qp);
