/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/responder.h"

#include "transport/responder/execute.h"
#include "wire/aeth.h"

#define KEPT_LIFETIME_NS 500000000

void responder_discard_kept(struct qp *qp)
{
	kept_discard(&qp->responder.kept, qp->transport);
	qp->responder.kept_until = 0;
}

static void receive_duplicate(struct qp *qp, const struct packet *packet)
{
	transport_count(qp->transport, COUNTER_rx_duplicate);
	if (packet->traits & AWAITS_RESPONSE) {
		if (!answers_repeat(qp, packet))
			transport_count(qp->transport, COUNTER_rx_duplicate_forgotten);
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

	transport_count(qp->transport, COUNTER_rx_out_of_sequence);
	if (!responder->awaits_resend)
		report_gap(qp);
	if (responder->not_ready)
		return;
	if (kept_add(&responder->kept, qp->transport, packet, responder->expected_psn)) {
		transport_count(qp->transport, COUNTER_rx_kept);
		responder->kept_until = qp->transport->now + KEPT_LIFETIME_NS;
	}
	if (responder->sacks && kept_find(&responder->kept, packet->headers.psn))
		sack_add(qp, packet);
}

static bool take(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	struct answers *answers = &responder->answers;

	responder->not_ready = !execute_or_refuse(qp, packet);
	if (unlikely(responder->not_ready)) {
		responder_discard_kept(qp);
		return false;
	}
	responder->awaits_resend = false;
	/* A NAK that has not left yet is out of date, and an answer acknowledges all before it. */
	answers->syndrome = AETH_ACK_NO_CREDITS;
	if (packet->traits & AWAITS_RESPONSE)
		answers->ack_due = answers->probed;
	else
		answers->ack_due |= packet->headers.ack_request;
	return true;
}

/* The requester gets an ACK, or a NAK for the next gap. */
static void use_kept(struct qp *qp)
{
	struct responder *responder = &qp->responder;
	const struct packet *next;

	while ((next = kept_find(&responder->kept, responder->expected_psn))) {
		kept_prefetch(&responder->kept, responder->expected_psn);
		if (!take(qp, next))
			return;
		transport_count(qp->transport, COUNTER_rx_kept_used);
		responder->answers.ack_due |= !(next->traits & AWAITS_RESPONSE);
	}
}

static void follow_kept(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	if (responder->sacks)
		use_kept(qp);
	kept_trim(&responder->kept, qp->transport, responder->expected_psn);
	if (!responder->kept.count)
		responder->kept_until = 0;
	else if (responder->sacks && !responder->awaits_resend)
		report_gap(qp);
}

static void answer_probe(struct qp *qp)
{
	struct answers *answers = &qp->responder.answers;

	sack_add_all(qp);
	answers->probed = true;
	if (!answers->ack_due)
		answers_schedule_ack(answers, AETH_ACK_NO_CREDITS);
}

static void receive_reliable(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	const struct headers *headers = &packet->headers;

	ack_delay_cancel(&responder->ack_delay);
	if (unlikely(responder->answers.fatal)) {
		transport_count(qp->transport, COUNTER_rx_wrong_state);
		return;
	}
	responder->sacks |= headers->becn;
	if (likely(headers->psn == responder->expected_psn))
		take(qp, packet);
	else if (psn_before(headers->psn, responder->expected_psn))
		receive_duplicate(qp, packet);
	else
		receive_out_of_sequence(qp, packet);
	if (unlikely(responder->kept.count))
		follow_kept(qp);
	if (unlikely(headers->becn))
		answer_probe(qp);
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
		transport_count(qp->transport, COUNTER_rx_out_of_sequence);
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
