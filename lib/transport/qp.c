/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/qp.h"

#include "transport/qp/failure.h"
#include "transport/requester/ack.h"
#include "transport/requester/requester.h"
#include "transport/responder/datagram.h"
#include "transport/responder/responder.h"
#include "wire/aeth.h"
#include "wire/ecn.h"

void qp_init(struct qp *qp, const struct qp_config *config)
{
	*qp = (struct qp){
		.transport = config->transport,
		.type = config->type,
		.state = IBV_QPS_RESET,
		.qpn = config->scope.qpn,
		.signal_all = config->signal_all,
		.scope = config->scope,
		.recv_scope = config->scope,
		.cookie = config->cookie,
		.send_cq = config->send_cq,
		.recv_cq = config->recv_cq,
		.rq = config->srq ? config->srq : &qp->own_rq,
		.attr.cap = config->cap,
		.events = config->events,
	};
	send_queue_init(&qp->sq, config->send_memory, &config->cap);
	if (!config->srq)
		recv_queue_init(&qp->own_rq, config->recv_memory, config->scope.domain,
				config->cap.max_recv_wr, config->cap.max_recv_sge);
	qp->recv_scope.domain = qp->rq->domain;
}

static void stop_requester(struct qp *qp)
{
	struct requester *requester = &qp->requester;

	while (replay_count(&requester->replay))
		replay_pop(&requester->replay, qp->transport->replay_slabs);
	replay_release(&requester->replay, qp->transport->replay_slabs);
	reorder_discard(&requester->reorder, qp->transport);
	*requester = (struct requester){.next_psn = requester->next_psn};
	qp->share.in_flight = 0;
	if (qp->share.peer)
		peer_yield(qp);
}

static void stop_both_sides(struct qp *qp)
{
	stop_requester(qp);
	responder_discard_reordered(qp);
	/* The program has its message and may be done with the QP, but the peer still needs the
	 * ACK. */
	if (qp->responder.ack_delay.until && transport_room(qp->transport))
		response_send_ack(qp);
	qp->responder.ack_delay = (struct ack_delay){0};
	response_clear(qp);
	qp->congestion = (struct congestion){0};
}

void qp_reset(struct qp *qp)
{
	stop_both_sides(qp);
	peer_leave(qp);
	send_queue_discard(&qp->sq);
	if (!qp_has_srq(qp))
		recv_queue_discard(qp->rq);
	qp->requester.next_psn = 0;
	qp->responder = (struct responder){0};
	qp->attr = (struct ibv_qp_attr){.cap = qp->attr.cap};
	qp->path = (struct path){0};
	qp->mtu = 0;
	qp->overran_cq = false;
	qp->state = IBV_QPS_RESET;
}

void qp_complete_receive(struct qp *qp, struct abi_cqe *completion, bool solicited)
{
	completion->wr_id = qp->responder.receive.wr_id;
	completion->ticket = qp->responder.receive.ticket;
	qp->responder.holds_wqe = false;
	qp_complete(qp, qp->recv_cq, completion, solicited);
}

void qp_fail_receive(struct qp *qp, enum ibv_wc_status status)
{
	struct abi_cqe completion;

	/* The completion hands the buffer back, so no write to it may be left waiting. */
	transport_flush_writes(qp->transport);
	qp_completion_init(qp, &completion, 0, IBV_WC_RECV, status);
	qp_complete_receive(qp, &completion, false);
}

/* Stops after one queue's worth, or a client that keeps posting could hold the worker. */
static bool flush_sends(struct qp *qp)
{
	for (uint32_t i = 0; i <= qp->sq.mask; i++) {
		if (qp->sq.completed == qp->sq.next && !send_queue_has_next(&qp->sq, qp->transport))
			return false;
		send_complete_error(qp, IBV_WC_WR_FLUSH_ERR);
	}
	return true;
}

static void flush_receives(struct qp *qp)
{
	if (qp->responder.holds_wqe)
		qp_fail_receive(qp, IBV_WC_WR_FLUSH_ERR);
	if (qp_has_srq(qp))
		return;

	abi_work_queue_park(qp->rq->shared);
	for (uint32_t left = recv_queue_available(qp->rq); left; left--) {
		if (recv_queue_take(qp->rq, qp->transport, &qp->responder.receive))
			qp_fail_receive(qp, IBV_WC_WR_FLUSH_ERR);
	}
}

void qp_fail(struct qp *qp)
{
	if (qp->state == IBV_QPS_ERR)
		return;
	qp->state = IBV_QPS_ERR;
	transport_count(qp->transport, COUNTER_qp_errors);
	transport_flush_writes(qp->transport);

	stop_both_sides(qp);
	qp_doorbell(qp);
	flush_sends(qp);
	flush_receives(qp);
	if (qp_has_srq(qp))
		event_post(&qp->events, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void qp_fail_send(struct qp *qp, enum ibv_wc_status status)
{
	failure_of_wqe(qp, status);
	transport_flush_writes(qp->transport);
	send_complete_error(qp, status);
	if (qp->type == IBV_QPT_RC) {
		qp_fail(qp);
		return;
	}
	qp->state = IBV_QPS_SQE;
	stop_requester(qp);
	flush_sends(qp);
}

static uint8_t qp_service(const struct qp *qp)
{
	if (qp->type == IBV_QPT_RC)
		return SERVICE_RC;
	return qp->type == IBV_QPT_UC ? SERVICE_UC : SERVICE_UD;
}

/* The checks of the transport header, after which a bad packet is dropped without an answer. */
static bool admits(struct qp *qp, const struct packet *packet)
{
	enum counter reason;

	if (qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR)
		reason = COUNTER_rx_wrong_state;
	else if (qp->type != IBV_QPT_UD && !ip_equal(&packet->dst, &qp->path.src))
		reason = COUNTER_rx_wrong_address;
	else if (qp->type != IBV_QPT_UD && !ip_equal(&packet->src, &qp->path.dst))
		reason = COUNTER_rx_wrong_peer;
	else if (likely(opcode_service(packet->headers.opcode) == qp_service(qp)) ||
		 packet->headers.opcode == OPCODE_CNP)
		return true;
	else
		reason = COUNTER_rx_wrong_service;
	transport_count(qp->transport, reason);
	return false;
}

void qp_receive(struct qp *qp, const struct packet *packet)
{
	if (!admits(qp, packet))
		return;
	if (unlikely(packet->headers.opcode == OPCODE_CNP)) {
		transport_count(qp->transport, COUNTER_rx_cnp);
		if (qp->type != IBV_QPT_UD)
			congestion_notified(qp);
		return;
	}
	if (qp->type == IBV_QPT_UD) {
		datagram_receive(qp, packet);
		return;
	}

	if (unlikely((packet->traffic_class & ECN_MASK) == ECN_CONGESTED))
		congestion_mark_seen(qp);
	if (packet->traits & IS_RESPONSE)
		ack_receive(qp, packet);
	else
		responder_receive(qp, packet);
}

void qp_expire(struct qp *qp)
{
	/* Less one, a timer that is off never comes. */
	if (qp->responder.reorder_until - 1 < qp->transport->now)
		responder_discard_reordered(qp);
	if (qp->requester.scoreboard.check_at - 1 < qp->transport->now)
		scoreboard_check(qp);
	retry_expire(qp);
}

static void check_overrun(struct qp *qp)
{
	if (unlikely(qp->overran_cq) && qp->state != IBV_QPS_ERR) {
		failure_of_cq(qp);
		event_post(&qp->events, IBV_EVENT_QP_FATAL);
		qp_fail(qp);
	}
}

static bool has_send_wqes(const struct qp *qp)
{
	return !qp->sq.parked || qp->sq.completed != qp->sq.next;
}

/* Returns true if more is ready. The two sides share the budget, so neither shuts the other out. */
static bool transmit_data(struct qp *qp, uint32_t budget)
{
	struct response_queue *responses = &qp->responder.responses;
	bool again;

	if (response_pending(responses)) {
		/* An odd frame goes to each in turn. */
		qp->responses_first = !qp->responses_first;
		budget -= response_send(qp, has_send_wqes(qp) ? (budget + qp->responses_first) / 2
							      : budget);
	}
	again = response_pending(responses);
	if (qp->state == IBV_QPS_RTS || qp->state == IBV_QPS_SQD)
		again |= requester_transmit(qp, budget);
	return again;
}

/* While the pacer is what holds the QP back, it waits for its timer. */
static bool transmit_paced(struct qp *qp, uint32_t budget)
{
	struct congestion *congestion = &qp->congestion;
	const uint64_t bytes_before = qp->transport->counters[COUNTER_tx_bytes];
	const bool again = transmit_data(qp, pacer_allowance(qp, budget));

	pacer_charge(qp, qp->transport->counters[COUNTER_tx_bytes] - bytes_before);
	if (!again || !congestion->rate || congestion->send_at <= qp->transport->now)
		return again;
	congestion->wake_at = congestion->send_at;
	return false;
}

static bool ack_waits(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	if (qp->transport->delays_acks && qp->state == IBV_QPS_RTS && !has_send_wqes(qp) &&
	    !responder->receiving && !responder->responses.probed &&
	    aeth_kind(responder->responses.syndrome) == AETH_ACK)
		return ack_delay_holds(&responder->ack_delay, qp->transport->now);
	ack_delay_cancel(&responder->ack_delay);
	return false;
}

/* Like an ACK, a SACK would make the responses that it overtook look lost. */
static bool sack_is_next(const struct qp *qp)
{
	const struct responder *responder = &qp->responder;

	return responder->reorder.count && responder->reorder.index->sacks.due &&
	       !response_pending(&responder->responses);
}

bool qp_transmit(struct qp *qp, uint32_t budget)
{
	struct response_queue *responses = &qp->responder.responses;
	bool again;

	check_overrun(qp);
	if (unlikely(qp->congestion.cnp_due))
		budget -= congestion_send_cnp(qp);
	if (unlikely(sack_is_next(qp)))
		budget -= sack_send(qp, budget);
	if (budget && response_ack_is_next(responses) && !sack_is_next(qp) && !ack_waits(qp))
		budget -= response_send_ack(qp);

	qp->congestion.wake_at = 0;
	again = unlikely(qp->congestion.rate) ? transmit_paced(qp, budget)
					      : transmit_data(qp, budget);
	again |= (response_ack_is_next(responses) && !qp->responder.ack_delay.until) ||
		 sack_is_next(qp);

	check_overrun(qp);
	if (qp->state == IBV_QPS_SQE || qp->state == IBV_QPS_ERR)
		again |= flush_sends(qp);
	if (qp->state == IBV_QPS_ERR)
		flush_receives(qp);
	return again;
}
