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
 * The first NAK triggers a probe too, which finds out whether the responder sends SACKs
 * (wire/sack.h). One that does not gets go-back-N.
 */
#pragma once

#include "transport/qp/state.h"

void retry_packet_sent(struct qp *qp);

/* `end` is the index after the probe's PSNs. */
void retry_probe_sent(struct qp *qp, uint32_t end);

/* A packet has been acknowledged, or a response received, for the first time. */
void retry_progress(struct qp *qp);

/* An ACK of all before `end`, after any progress that it brought. */
void retry_ack_arrived(struct qp *qp, uint32_t end);

/* The responder has acknowledged a probe, after SACKs for all that it holds. */
void retry_probe_acked(struct qp *qp);

/* A sequence NAK. */
void retry_gap_seen(struct qp *qp, uint32_t index);

/* An RNR NAK for the oldest packet. */
void retry_rnr_seen(struct qp *qp, uint8_t timer_code);

/* The oldest response can't be stored yet. It is asked for again after a pause. */
void retry_page_fault(struct qp *qp);

void retry_expire(struct qp *qp);
