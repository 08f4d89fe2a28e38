/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder.h"

#include "transport/execute.h"
#include "wire/aeth.h"

static void receive_duplicate(struct qp *qp, const struct packet *packet)
{
	lane_count(qp->lane, COUNTER_rx_duplicate);
	if (packet->traits & AWAITS_RESPONSE) {
		if (!answers_repeat(qp, packet))
			lane_count(qp->lane, COUNTER_rx_duplicate_forgotten);
	} else if (packet->traits && !qp->responder.answers.ack_due) {
		answers_schedule_ack(&qp->responder.answers, AETH_ACK_NO_CREDITS);
	}
}

static void report_gap(struct qp *qp)
{
	answers_schedule_ack(&qp->responder.answers, AETH_NAK_SEQUENCE);
	qp->responder.awaits_resend = true;
}

/* One NAK for each gap. After an RNR NAK the requester starts again, so nothing is kept. */
static void receive_out_of_sequence(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;

	lane_count(qp->lane, COUNTER_rx_out_of_sequence);
	if (!responder->awaits_resend)
		report_gap(qp);
	if (!responder->not_ready &&
	    kept_add(&responder->kept, qp->lane, packet, responder->expected_psn))
		lane_count(qp->lane, COUNTER_rx_kept);
}

static bool take(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	struct answers *answers = &responder->answers;

	responder->not_ready = !execute_or_refuse(qp, packet);
	if (unlikely(responder->not_ready)) {
		kept_discard(&responder->kept, qp->lane);
		return false;
	}
	responder->awaits_resend = false;
	/* A NAK that has not left yet is out of date, and an answer acknowledges all before it. */
	answers->syndrome = AETH_ACK_NO_CREDITS;
	if (packet->traits & AWAITS_RESPONSE)
		answers->ack_due = false;
	else
		answers->ack_due |= packet->headers.ack_request;
	return true;
}

/* The requester has asked: see kept.h. It gets an ACK, or a NAK for the next hole. */
static void use_kept(struct qp *qp)
{
	struct responder *responder = &qp->responder;
	const struct kept_packet *next = responder->kept.first;

	for (; next && next->packet.headers.psn == responder->expected_psn; next = next->next) {
		if (!take(qp, &next->packet))
			return;
		lane_count(qp->lane, COUNTER_rx_kept_used);
	}
	if (next)
		report_gap(qp);
	lane_settle(qp->lane);
}

static void receive_reliable(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	const struct headers *headers = &packet->headers;
	const bool asks = headers->ack_request && responder->silent_psn == headers->psn + 1;

	ack_delay_cancel(&responder->ack_delay);
	responder->silent_psn = headers->ack_request ? 0 : headers->psn + 1;
	if (unlikely(responder->answers.fatal)) {
		lane_count(qp->lane, COUNTER_rx_wrong_state);
	} else if (likely(headers->psn == responder->expected_psn)) {
		take(qp, packet);
	} else if (psn_before(headers->psn, responder->expected_psn)) {
		receive_duplicate(qp, packet);
		if (asks && responder->kept.first)
			use_kept(qp);
	} else {
		receive_out_of_sequence(qp, packet);
	}
	if (unlikely(responder->kept.first))
		kept_trim(&responder->kept, qp->lane, responder->expected_psn);
}

/* A gap loses the message that it falls in, and the next First or Only starts afresh. */
static void receive_unreliable(struct qp *qp, const struct packet *packet)
{
	const bool in_sequence = packet->headers.psn == qp->responder.expected_psn;

	if (!in_sequence || (packet->traits & IS_FIRST))
		responder_end_message(&qp->responder);
	if (in_sequence || (packet->traits & IS_FIRST))
		execute_or_refuse(qp, packet);
	else
		lane_count(qp->lane, COUNTER_rx_out_of_sequence);
}

void responder_receive(struct qp *qp, const struct packet *packet)
{
	if (unlikely(!qp->responder.established)) {
		qp->responder.established = true;
		if (qp->state == IBV_QPS_RTR)
			event_post(&qp->events, IBV_EVENT_COMM_EST);
	}
	if (qp->type == IBV_QPT_RC)
		receive_reliable(qp, packet);
	else
		receive_unreliable(qp, packet);
}
