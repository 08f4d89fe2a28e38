/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/responder.h"

#include "transport/responder/delivery.h"
#include "transport/responder/execute.h"
#include "transport/responder/response.h"
#include "transport/responder/sack.h"
#include "wire/aeth.h"

#define REORDER_LIFETIME_NS 500000000

static void receive_duplicate(struct qp *qp, const struct packet *packet)
{
	transport_count(qp->transport, COUNTER_rx_duplicate);
	if (packet->traits & AWAITS_RESPONSE) {
		if (!response_repeat(qp, packet))
			transport_count(qp->transport, COUNTER_rx_duplicate_forgotten);
	} else if (packet->traits && !qp->responder.responses.ack_due) {
		response_schedule_ack(&qp->responder.responses, AETH_ACK_NO_CREDITS);
	}
}

static void report_gap(struct qp *qp)
{
	response_schedule_ack(&qp->responder.responses, AETH_NAK_SEQUENCE);
	qp->responder.awaits_resend = true;
}

/*
 * Each gap gets one NAK. After an RNR NAK the requester resends everything, so nothing is stored.
 */
static void receive_out_of_sequence(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;

	transport_count(qp->transport, COUNTER_rx_out_of_sequence);
	if (!responder->awaits_resend)
		report_gap(qp);
	if (responder->not_ready)
		return;
	if (reorder_insert(&responder->reorder, qp->transport, packet, responder->expected_psn)) {
		transport_count(qp->transport, COUNTER_rx_kept);
		responder->reorder_until = qp->transport->now + REORDER_LIFETIME_NS;
	}
	if (responder->sacks && reorder_find(&responder->reorder, packet->headers.psn))
		sack_add(qp, packet);
}

static bool take(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	struct response_queue *responses = &responder->responses;

	responder->not_ready = !execute_or_refuse(qp, packet);
	if (unlikely(responder->not_ready)) {
		qp_discard_reordered(qp);
		return false;
	}
	responder->awaits_resend = false;
	/* An unsent NAK is now stale. A READ or atomic response acknowledges all before it. */
	responses->syndrome = AETH_ACK_NO_CREDITS;
	if (packet->traits & AWAITS_RESPONSE)
		responses->ack_due = responses->probed;
	else
		responses->ack_due |= packet->headers.ack_request;
	if (packet->traits & AWAITS_RESPONSE)
		responder->ack_delay.unasked_until = 0;
	else if (responder->sacks && !responses->ack_due && (packet->traits & IS_LAST))
		ack_delay_unasked(&responder->ack_delay, qp->transport->now);
	return true;
}

/* Executes the buffered requests that are now in sequence. */
static void execute_reordered(struct qp *qp)
{
	struct responder *responder = &qp->responder;
	const struct packet *next;

	while ((next = reorder_find(&responder->reorder, responder->expected_psn))) {
		reorder_prefetch(&responder->reorder, responder->expected_psn);
		if (!take(qp, next))
			return;
		transport_count(qp->transport, COUNTER_rx_kept_used);
		responder->responses.ack_due |= !(next->traits & AWAITS_RESPONSE);
	}
}

static void drain_reorder_buffer(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	if (responder->sacks)
		execute_reordered(qp);
	reorder_trim(&responder->reorder, qp->transport, responder->expected_psn);
	if (!responder->reorder.count)
		responder->reorder_until = 0;
	else if (responder->sacks && !responder->awaits_resend)
		report_gap(qp);
}

static void acknowledge_probe(struct qp *qp)
{
	struct response_queue *responses = &qp->responder.responses;

	sack_add_all(qp);
	responses->probed = true;
	if (!responses->ack_due)
		response_schedule_ack(responses, AETH_ACK_NO_CREDITS);
}

static void receive_reliable(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	const struct headers *headers = &packet->headers;

	ack_delay_cancel(&responder->ack_delay);
	if (unlikely(responder->responses.fatal)) {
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
	if (unlikely(responder->reorder.count))
		drain_reorder_buffer(qp);
	if (unlikely(headers->becn))
		acknowledge_probe(qp);
}

/* A gap loses the message that it falls in, and the next First or Only starts afresh. */
static void receive_unreliable(struct qp *qp, const struct packet *packet)
{
	const bool in_sequence = packet->headers.psn == qp->responder.expected_psn;

	if (qp->responder.receiving && (!in_sequence || (packet->traits & IS_FIRST)))
		delivery_abandon(qp);
	if (in_sequence || (packet->traits & IS_FIRST))
		execute_or_refuse(qp, packet);
	else
		transport_count(qp->transport, COUNTER_rx_out_of_sequence);
}

void responder_receive(struct qp *qp, const struct packet *packet)
{
	if (unlikely(!qp->responder.established)) {
		/* An XRC initiator has no responder, so it never gets past here. */
		if (qp->type == IBV_QPT_XRC_SEND) {
			transport_count(qp->transport, COUNTER_rx_wrong_service);
			return;
		}
		qp->responder.established = true;
		if (qp->state == IBV_QPS_RTR)
			event_post(&qp->events, IBV_EVENT_COMM_EST);
	}
	if (qp->reliable)
		receive_reliable(qp, packet);
	else
		receive_unreliable(qp, packet);
}

/* A NAK acknowledges all before it, so it can't name a later PSN than the one that is expected. */
void responder_deny(struct qp *qp, const struct packet *packet)
{
	struct responder *responder = &qp->responder;
	const uint32_t psn = packet->headers.psn;
	const bool is_repeat =
		(packet->traits & AWAITS_RESPONSE) && psn_before(psn, responder->expected_psn);

	if (!(packet->traits & (HAS_RETH | HAS_ATOMIC_ETH)) ||
	    !ip_equal(&packet->src, &qp->path.dst) ||
	    (psn != responder->expected_psn && !is_repeat))
		return;
	responder->expected_psn = psn;
	response_schedule_ack(&responder->responses, AETH_NAK_REMOTE_ACCESS);
}
