/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/qp.h"

#include "transport/qp/error.h"
#include "transport/qp/failure.h"
#include "transport/requester/ack.h"
#include "transport/requester/requester.h"
#include "transport/requester/retry.h"
#include "transport/requester/scoreboard.h"
#include "transport/responder/cnp.h"
#include "transport/responder/datagram.h"
#include "transport/responder/execute.h"
#include "transport/responder/responder.h"
#include "transport/responder/response.h"
#include "transport/responder/sack.h"
#include "wire/aeth.h"
#include "wire/ecn.h"

/* Stands for the queues that an XRC QP lacks. Nobody posts to it. */
static struct abi_work_queue no_queue;

static uint8_t service_of(enum ibv_qp_type type)
{
	if (type == IBV_QPT_RC)
		return SERVICE_RC;
	if (type == IBV_QPT_UC)
		return SERVICE_UC;
	return type == IBV_QPT_UD ? SERVICE_UD : SERVICE_XRC;
}

void qp_init(struct qp *qp, const struct qp_config *config)
{
	*qp = (struct qp){
		.transport = config->transport,
		.type = config->type,
		.state = IBV_QPS_RESET,
		.qpn = config->scope.qpn,
		.service = service_of(config->type),
		.reliable = service_is_reliable(service_of(config->type)),
		.signal_all = config->signal_all,
		.scope = config->scope,
		.cookie = config->cookie,
		.send_cq = config->send_cq,
		.recv_cq = config->recv_cq,
		.rq = config->srq ? config->srq : &qp->own_rq,
		.attr.cap = config->cap,
		.xrcd = config->xrcd,
		.events = config->events,
	};
	send_queue_init(&qp->sq, config->send_memory ?: &no_queue, &config->cap);
	if (!config->srq)
		recv_queue_init(&qp->own_rq, config->recv_memory ?: &no_queue, &config->scope,
				config->cap.max_recv_wr, config->cap.max_recv_sge);
}

void qp_reset(struct qp *qp)
{
	qp_stop(qp);
	peer_leave(&qp->share);
	send_queue_discard(&qp->sq);
	if (!qp_has_srq(qp))
		recv_queue_discard(qp->rq);
	qp->requester.next_psn = 0;
	qp->responder = (struct responder){0};
	qp->attr = (struct ibv_qp_attr){.cap = qp->attr.cap};
	qp->path = (struct path){0};
	qp->mtu = 0;
	qp->overran_cq = false;
	qp->failed_bind = false;
	qp->state = IBV_QPS_RESET;
}

/* What is in flight counts against the new worker's window, as if it had been sent just now. */
static void move_share(struct qp *qp)
{
	const struct replay *replay = &qp->requester.replay;

	peer_join(&qp->share, qp->transport, &qp->path, qp->mtu);
	peer_update(&qp->share);
	for (uint32_t i = replay->head; i != replay->tail; i++)
		replay_at(replay, i)->delivered = qp->share.peer->cwnd.delivered;
}

bool qp_move(struct qp *qp, struct transport *to)
{
	struct response_queue *responses = &qp->responder.responses;
	struct replay *replay = &qp->requester.replay;
	struct transport *from = qp->transport;

	if (replay->entries) {
		struct replay_entry *entries =
			slab_move(&from->replay_slabs[replay->size],
				  &to->replay_slabs[replay->size], replay->entries);

		if (!entries)
			return false;
		replay->entries = entries;
	}
	if (responses->slots)
		responses->slots =
			slab_move(&from->resource_slab, &to->resource_slab, responses->slots);
	to->now = RTE_MAX(to->now, from->now);
	qp->transport = to;
	if (qp->share.peer)
		move_share(qp);
	return true;
}

/* Validates the BTH against the QP. A packet that fails is dropped silently. */
static bool admits(struct qp *qp, const struct packet *packet)
{
	enum counter reason;

	if (qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR)
		reason = COUNTER_rx_wrong_state;
	else if (qp->type != IBV_QPT_UD && !ip_equal(&packet->dst, &qp->path.src))
		reason = COUNTER_rx_wrong_address;
	else if (qp->type != IBV_QPT_UD && !ip_equal(&packet->src, &qp->path.dst))
		reason = COUNTER_rx_wrong_peer;
	else if (likely(opcode_service(packet->headers.opcode) == qp->service) ||
		 packet->headers.opcode == OPCODE_CNP)
		return true;
	else
		reason = COUNTER_rx_wrong_service;
	transport_count(qp->transport, reason);
	return false;
}

void qp_receive(struct qp *qp, const struct packet *packet)
{
	if (!admits(qp, packet)) {
		if (unlikely(qp->failed_bind))
			responder_deny(qp, packet);
		return;
	}
	if (unlikely(packet->headers.opcode == OPCODE_CNP)) {
		transport_count(qp->transport, COUNTER_rx_cnp);
		if (qp->type != IBV_QPT_UD)
			congestion_notified(&qp->congestion, qp->transport);
		return;
	}
	if (qp->type == IBV_QPT_UD) {
		datagram_receive(qp, packet);
		return;
	}

	if (unlikely((packet->traffic_class & ECN_MASK) == ECN_CONGESTED))
		cnp_schedule(qp);
	if (packet->traits & IS_RESPONSE)
		ack_receive(qp, packet);
	else
		responder_receive(qp, packet);
}

static void send_unasked_ack(struct qp *qp)
{
	qp->responder.ack_delay.unasked_until = 0;
	qp->responder.responses.overdue = true;
	if (!qp->responder.responses.ack_due)
		response_schedule_ack(&qp->responder.responses, AETH_ACK_NO_CREDITS);
}

void qp_expire(struct qp *qp)
{
	/* Subtracting 1 wraps a timer that is off, at 0, round to the latest time. */
	if (qp->responder.reorder_until - 1 < qp->transport->now)
		qp_discard_reordered(qp);
	if (qp->responder.ack_delay.unasked_until - 1 < qp->transport->now)
		send_unasked_ack(qp);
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

/* Shares the budget between the responder and the requester. Returns true if more is ready. */
static bool transmit_data(struct qp *qp, uint32_t budget)
{
	struct response_queue *responses = &qp->responder.responses;
	bool again;

	if (response_pending(responses)) {
		/* With an odd budget, the two take turns at the extra frame. */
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
	const bool again =
		transmit_data(qp, pacer_allowance(congestion, qp->transport, qp->mtu, budget));

	pacer_charge(congestion, qp->transport->counters[COUNTER_tx_bytes] - bytes_before);
	if (!again || !congestion->rate || congestion->send_at <= qp->transport->now)
		return again;
	congestion->wake_at = congestion->send_at;
	return false;
}

static bool ack_waits(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	if (qp->transport->delays_acks && qp->state == IBV_QPS_RTS && !has_send_wqes(qp) &&
	    !responder->receiving && !responder->responses.probed && !responder->responses.fatal &&
	    !responder->responses.overdue && aeth_kind(responder->responses.syndrome) == AETH_ACK &&
	    ack_delay_holds(&responder->ack_delay, qp->transport->now)) {
		peer_set_delayed_ack(&qp->share, true);
		return true;
	}
	ack_delay_cancel(&responder->ack_delay);
	return false;
}

/* Sends the ACKs that QPs hold back from this peer. Returns how many. */
static uint32_t send_delayed_acks(const struct peer_path *peer, uint32_t budget)
{
	uint32_t sent = 0;

	while (sent < budget && !LIST_EMPTY(&peer->delayed_acks)) {
		struct qp *qp = container_of(LIST_FIRST(&peer->delayed_acks), struct qp, share);

		peer_set_delayed_ack(&qp->share, false);
		if (qp->responder.ack_delay.until)
			sent += response_send_ack(qp);
	}
	return sent;
}

/* A SACK waits for earlier READ and atomic responses, which would otherwise look lost. */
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
	if (unlikely(qp->responder.fault.happened) && qp->type != IBV_QPT_UC)
		execute_refuse_fault(qp);
	if (unlikely(qp->requester.fault.happened))
		ack_refuse_store(qp);
	if (unlikely(qp->congestion.cnp_due))
		budget -= cnp_send(qp);
	if (unlikely(sack_is_next(qp)))
		budget -= sack_send(qp, budget);
	if (budget && response_ack_is_next(responses) && !sack_is_next(qp) && !ack_waits(qp))
		budget -= response_send_ack(qp);
	if (qp->share.peer && !LIST_EMPTY(&qp->share.peer->delayed_acks) && has_send_wqes(qp) &&
	    qp->state != IBV_QPS_ERR)
		budget -= send_delayed_acks(qp->share.peer, budget);

	qp->congestion.wake_at = 0;
	again = unlikely(qp->congestion.rate) ? transmit_paced(qp, budget)
					      : transmit_data(qp, budget);
	again |= (response_ack_is_next(responses) && !qp->responder.ack_delay.until) ||
		 sack_is_next(qp);

	check_overrun(qp);
	if (qp->state == IBV_QPS_SQE || qp->state == IBV_QPS_ERR)
		again |= qp_flush_sends(qp);
	if (qp->state == IBV_QPS_ERR)
		qp_flush_receives(qp);
	return again;
}
