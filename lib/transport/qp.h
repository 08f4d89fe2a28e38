/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A queue pair. One worker owns it and makes every call below; see context.h for their order.
 *
 * The requester cuts requests into packets (requester.c) as the window allows (peer.c), retires
 * them as responses arrive (ack.c) and decides what to send again (scoreboard.c, retry.c). The
 * responder puts requests in sequence (responder.c), checks and carries them out (execute.c) and
 * sends what it owes in return (answer.c). UD has datagram.c for both sides.
 */
#pragma once

#include "transport/core/context.h"
#include "transport/qp/ack_delay.h"
#include "transport/queue/cq.h"
#include "transport/queue/recv_queue.h"
#include "transport/queue/reorder.h"
#include "transport/queue/send_queue.h"
#include "transport/requester/retry.h"
#include "transport/requester/scoreboard.h"
#include "transport/responder/response.h"

struct requester {
	struct replay replay;
	struct retry retry;
	struct scoreboard scoreboard;
	struct reorder_buffer reorder;
	uint32_t next_psn;
	uint32_t offset;		/* how much of the request at `sq.next` has been sent */
	uint32_t rd_atomic_outstanding; /* READ requests and atomics outstanding */
	uint32_t credits_used;		/* by outstanding messages, at the peer */
	uint32_t credits;		/* receive requests that the peer said it had for them */
	uint8_t wr_opcode;		/* of the request at `sq.next`, once it has begun */
	bool has_credits;		/* the peer tells its credits */
	bool faulted;			/* a response could not be stored */
	bool draining;			/* in SQD, with requests still outstanding */
};

struct responder {
	uint32_t expected_psn;
	uint32_t msn;
	uint32_t offset;    /* bytes of the current message so far */
	uint16_t receiving; /* IS_SEND or IS_WRITE between a First and its Last, else 0 */
	bool established;   /* a request has arrived */
	bool awaits_resend; /* a NAK has asked for `expected_psn`: later packets go unanswered */
	bool not_ready;	    /* and it was not a sequence NAK */
	bool faulted;	    /* a payload could not be stored */
	bool holds_wqe;
	bool sacks; /* the requester has allowed it: see sack.h */
	struct reorder_buffer reorder;
	uint64_t reorder_until; /* or 0. A silent peer must not hold the slab for ever */
	struct ibv_sge target;	/* of the current WRITE */
	struct response_queue responses;
	struct ack_delay ack_delay;
	struct recv_wqe receive;
};

struct qp {
	struct transport *transport;
	enum ibv_qp_type type;
	enum ibv_qp_state state;
	uint32_t qpn;
	uint32_t mtu;
	bool signal_all;
	bool overran_cq;
	bool responses_first;
	struct key_scope scope;
	struct key_scope recv_scope; /* differs if the SRQ is of another domain */
	uint64_t cookie;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct recv_queue *rq; /* `own_rq` or an SRQ */
	struct send_queue sq;
	struct path path;
	struct requester requester;
	struct peer_share share;
	struct congestion congestion;
	struct ibv_qp_attr attr; /* as set; qp_query() adds what has changed since */
	struct responder responder;
	struct recv_queue own_rq;
	struct event_target events;
	uint64_t retransmits;
	uint64_t rnr_waits;
	uint64_t rnr_refusals;
};

/* The caller has checked it all. */
struct qp_config {
	struct transport *transport;
	enum ibv_qp_type type;
	struct key_scope scope; /* with the QP's number */
	uint64_t cookie;
	bool signal_all;
	struct ibv_qp_cap cap;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct recv_queue *srq; /* or NULL */
	struct abi_work_queue *send_memory;
	struct abi_work_queue *recv_memory; /* unused with an SRQ */
	struct event_target events;
};

void qp_init(struct qp *qp, const struct qp_config *config);

/* Drops all that is outstanding, with no completions. This is also how a QP ends. */
void qp_reset(struct qp *qp);

/* Takes a packet that has passed transport_verify(). Call qp_transmit() afterwards. */
void qp_receive(struct qp *qp, const struct packet *packet);

/* The client has posted. Call qp_transmit() afterwards. */
static inline void qp_doorbell(struct qp *qp)
{
	qp->sq.parked = false;
	ack_delay_replied(&qp->responder.ack_delay, qp->transport->now);
}

/*
 * Makes at most `budget` frames, which the context must have room for. Returns true if it should be
 * called again; otherwise only a packet, a doorbell, the deadline, qp_modify() or the context's
 * `on_ready` gives it work.
 */
bool qp_transmit(struct qp *qp, uint32_t budget);

/* When to call qp_expire(), or 0 for never. */
static inline uint64_t qp_deadline(const struct qp *qp)
{
	/* Less one, a timer that is off becomes the latest of all. */
	const uint64_t retry = RTE_MIN(retry_deadline(&qp->requester.retry) - 1,
				       qp->responder.ack_delay.until - 1);
	const uint64_t pacing = RTE_MIN(qp->congestion.wake_at - 1, qp->share.wake_at - 1);
	const uint64_t gaps =
		RTE_MIN(qp->requester.scoreboard.check_at - 1, qp->responder.reorder_until - 1);
	const uint64_t other = RTE_MIN(pacing, gaps);

	return RTE_MIN(retry, other) + 1;
}

/* Harmless before the deadline. Call qp_transmit() afterwards. */
void qp_expire(struct qp *qp);

static inline bool qp_has_srq(const struct qp *qp)
{
	return qp->rq != &qp->own_rq;
}

static inline bool qp_has_peer(const struct qp *qp)
{
	return qp->path.underlay.len != 0;
}

/* For the transport's own files */

/* Enters the error state, and flushes both queues. */
void qp_fail(struct qp *qp);

/* Ends the oldest request with this status, and fails the QP or, if unreliable, its send queue. */
void qp_fail_send(struct qp *qp, enum ibv_wc_status status);

/* Ends the receive request that the responder holds. */
void qp_complete_receive(struct qp *qp, struct abi_cqe *completion, bool solicited);
void qp_fail_receive(struct qp *qp, enum ibv_wc_status status);

/* Leaves `data` as it is. */
static inline void qp_completion_init(const struct qp *qp, struct abi_cqe *completion,
				      uint64_t wr_id, uint8_t opcode, enum ibv_wc_status status)
{
	memset(completion, 0, offsetof(struct abi_cqe, stamp));
	completion->wr_id = wr_id;
	completion->cookie = qp->cookie;
	completion->timestamp = qp->transport->now;
	completion->qpn = qp->qpn;
	completion->status = (uint8_t)status;
	completion->opcode = opcode;
}

/* An overrun fails the QP at its next qp_transmit(), before anything more is acknowledged. */
static inline void qp_complete(struct qp *qp, struct cq *cq, const struct abi_cqe *completion,
			       bool solicited)
{
	if (unlikely(!cq_push(cq, qp->transport, completion, solicited)))
		qp->overran_cq = true;
}

static inline struct headers qp_headers(const struct qp *qp, uint8_t opcode, uint32_t psn)
{
	return (struct headers){
		.opcode = opcode,
		.pkey = DEFAULT_PKEY,
		.dest_qpn = qp->attr.dest_qp_num,
		.psn = psn,
	};
}

/* How many packets carry a message: an empty one still takes one. */
static inline uint32_t qp_packet_count(const struct qp *qp, uint32_t length)
{
	return length ? ((length - 1) >> __builtin_ctz(qp->mtu)) + 1 : 1;
}
