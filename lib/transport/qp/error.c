/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/qp/error.h"

#include "transport/core/frame.h"
#include "transport/qp/completion.h"
#include "transport/qp/failure.h"
#include "wire/aeth.h"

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
		peer_yield(&qp->share);
}

/* An ACK must not overtake a response, or cover a request that could not be stored. */
static bool owes_ack(const struct responder *responder)
{
	return (responder->ack_delay.until || responder->ack_delay.unasked_until) &&
	       !response_pending(&responder->responses) && !responder->fault.happened;
}

/* The program has its message and may be done with the QP, but the peer still needs the ACK. */
static void send_delayed_ack(struct qp *qp)
{
	const struct headers ack =
		qp_response_headers(qp, OP_ACK, psn_previous(qp->responder.expected_psn),
				    qp->responder.msn, AETH_ACK_NO_CREDITS);

	frame_send_copy(qp->transport, &qp->path, &ack, NULL, 0);
}

void qp_stop(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	stop_requester(qp);
	qp_discard_reordered(qp);
	if (owes_ack(responder) && transport_room(qp->transport))
		send_delayed_ack(qp);
	responder->ack_delay = (struct ack_delay){0};
	responder->fault.happened = false;
	if (responder->responses.slots)
		slab_free(&qp->transport->resource_slab, responder->responses.slots);
	responder->responses = (struct response_queue){0};
	qp->congestion = (struct congestion){0};
}

/* Stops after one queue's worth, or a client that keeps posting could hold the worker. */
bool qp_flush_sends(struct qp *qp)
{
	for (uint32_t i = 0; i <= qp->sq.mask; i++) {
		if (qp->sq.completed == qp->sq.next && !send_queue_has_next(&qp->sq, qp->transport))
			return false;
		send_complete_error(qp, IBV_WC_WR_FLUSH_ERR);
	}
	return true;
}

void qp_flush_receives(struct qp *qp)
{
	if (qp->responder.holds_wqe)
		qp_fail_receive(qp, IBV_WC_WR_FLUSH_ERR);
	if (qp_has_srq(qp))
		return;

	abi_work_queue_park(qp->own_rq.first.shared);
	for (uint32_t left = recv_queue_available(qp->rq); left; left--) {
		if (recv_queue_take(qp->rq, qp->transport, &qp->responder.receive))
			qp_fail_receive(qp, IBV_WC_WR_FLUSH_ERR);
	}
}

/*
 * A READ is retired before its response is stored. If that fails, its WQE and those behind it are
 * outstanding again: the program has had no CQE for them. Returns true then.
 */
static bool take_back_unstored(struct qp *qp)
{
	struct write_fault *fault = &qp->requester.fault;

	transport_flush_writes(qp->transport);
	if (!fault->happened)
		return false;
	qp->sq.completed = (uint32_t)fault->tag;
	fault->happened = false;
	return true;
}

void qp_enter_error(struct qp *qp)
{
	if (qp->state == IBV_QPS_ERR)
		return;
	qp->state = IBV_QPS_ERR;
	take_back_unstored(qp);

	qp_stop(qp);
	qp->sq.parked = false;
	qp_flush_sends(qp);
	qp_flush_receives(qp);
	if (qp_has_srq(qp) || qp->xrcd)
		event_post(&qp->events, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void qp_fail(struct qp *qp)
{
	if (qp->state != IBV_QPS_ERR)
		transport_count(qp->transport, COUNTER_qp_errors);
	qp_enter_error(qp);
}

void qp_fail_send(struct qp *qp, enum ibv_wc_status status)
{
	if (take_back_unstored(qp))
		status = IBV_WC_LOC_PROT_ERR;
	failure_of_wqe(qp, status);
	send_complete_error(qp, status);
	qp->failed_bind = qp->reliable && status == IBV_WC_MW_BIND_ERR;
	if (qp->reliable) {
		qp_fail(qp);
		return;
	}
	qp->state = IBV_QPS_SQE;
	stop_requester(qp);
	qp_flush_sends(qp);
}
