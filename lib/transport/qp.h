/* SPDX-License-Identifier: BSD-3-Clause */
/* What a worker does with a QP that it owns. transport.h gives the order of the calls. */
#pragma once

#include "transport/qp/state.h"
#include "transport/transport.h"

/* The caller has validated these. */
struct qp_config {
	struct transport *transport;
	enum ibv_qp_type type;
	struct key_scope scope; /* with the QP's number */
	uint64_t cookie;
	bool signal_all;
	struct ibv_qp_cap cap;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct recv_queue *srq;		    /* or NULL */
	struct abi_work_queue *send_memory; /* NULL for an XRC target */
	struct abi_work_queue *recv_memory; /* NULL with an SRQ, and for XRC */
	const struct xrc_domain *xrcd;	    /* of an XRC target */
	struct event_target events;
};

void qp_init(struct qp *qp, const struct qp_config *config);

/* Drops all outstanding work without completions. Also call it before freeing a QP. */
void qp_reset(struct qp *qp);

/* Packets that wait behind a gap keep a QP where it is. */
static inline bool qp_can_move(const struct qp *qp)
{
	return !qp->requester.reorder.count && !qp->responder.reorder.count;
}

/*
 * Gives a QP that can move to another worker's transport, while neither is in a round. Returns
 * false if that has no room for it. Call qp_transmit() afterwards.
 */
bool qp_move(struct qp *qp, struct transport *to);

/* Takes a packet that has passed transport_verify(). Call qp_transmit() afterwards. */
void qp_receive(struct qp *qp, const struct packet *packet);

/* The client has posted. Call qp_transmit() afterwards. */
static inline void qp_doorbell(struct qp *qp)
{
	qp->sq.parked = false;
	ack_delay_replied(&qp->responder.ack_delay, qp->transport->now);
}

/*
 * Makes at most `budget` frames, which must not exceed transport_room(). Returns true if it should
 * be called again. Otherwise only a packet, a doorbell, the deadline, qp_modify() or `on_ready`
 * gives it work. A QP that overruns its CQ may add the ACK that it owes, if there is room.
 */
bool qp_transmit(struct qp *qp, uint32_t budget);

/* When to call qp_expire(), or 0 for never. */
static inline uint64_t qp_deadline(const struct qp *qp)
{
	/* Subtracting 1 wraps a timer that is off, at 0, round to the latest time. */
	const struct ack_delay *delay = &qp->responder.ack_delay;
	const uint64_t acks = RTE_MIN(delay->until - 1, delay->unasked_until - 1);
	const uint64_t retry = RTE_MIN(retry_deadline(&qp->requester.retry) - 1, acks);
	const uint64_t pacing = RTE_MIN(qp->congestion.wake_at - 1, qp->share.wake_at - 1);
	const uint64_t gaps =
		RTE_MIN(qp->requester.scoreboard.check_at - 1, qp->responder.reorder_until - 1);
	const uint64_t other = RTE_MIN(pacing, gaps);

	return RTE_MIN(retry, other) + 1;
}

/* Harmless before the deadline. Call qp_transmit() afterwards. */
void qp_expire(struct qp *qp);
