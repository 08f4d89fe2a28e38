/* SPDX-License-Identifier: BSD-3-Clause */
/* All the state of a QP, which one worker owns, and what follows directly from it. */
#pragma once

#include "transport/congestion/peer.h"
#include "transport/congestion/rate.h"
#include "transport/qp/requester_state.h"
#include "transport/qp/responder_state.h"
#include "transport/queue/cq.h"
#include "transport/queue/send_queue.h"
#include "transport/queue/xrc_srq.h"

#define ACK_TIMEOUT_UNIT_NS 4096ULL
/* 17 ms. A software peer that waits for a processor can be silent for nearly that long. */
#define ACK_TIMEOUT_CODE_MIN 12

struct qp {
	struct transport *transport;
	enum ibv_qp_type type;
	enum ibv_qp_state state;
	uint32_t qpn;
	uint32_t mtu;
	uint8_t service; /* enum service */
	bool reliable;
	bool signal_all;
	bool overran_cq;
	bool failed_bind;
	bool responses_first;
	struct key_scope scope;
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
	const struct xrc_domain *xrcd; /* of an XRC target: see qp/xrc.h */
	struct event_target events;
	uint64_t retransmits;
	uint64_t rnr_waits;
	uint64_t rnr_refusals;
};

static inline bool qp_has_srq(const struct qp *qp)
{
	return qp->rq != &qp->own_rq;
}

static inline bool qp_has_peer(const struct qp *qp)
{
	return qp->path.underlay.len != 0;
}

/* In place: copying a struct whose fields have just been stored one by one stalls the processor. */
static inline void qp_headers_init(struct headers *headers, const struct qp *qp, uint8_t opcode,
				   uint32_t psn)
{
	memset(headers, 0, sizeof(*headers));
	headers->opcode = opcode;
	headers->pkey = DEFAULT_PKEY;
	headers->dest_qpn = qp->attr.dest_qp_num;
	headers->psn = psn;
}

static inline struct headers qp_response_headers(const struct qp *qp, uint8_t operation,
						 uint32_t psn, uint32_t msn, uint8_t syndrome)
{
	struct headers headers;

	qp_headers_init(&headers, qp, qp->service | operation, psn);
	headers.msn = msn;
	headers.syndrome = syndrome;
	return headers;
}

/* How many packets carry a message: an empty one still takes one. */
static inline uint32_t qp_packet_count(const struct qp *qp, uint32_t length)
{
	return length ? ((length - 1) >> __builtin_ctz(qp->mtu)) + 1 : 1;
}

/* In nanoseconds, or 0 for a QP that waits for ever. */
static inline uint64_t qp_ack_timeout(const struct qp *qp)
{
	return qp->attr.timeout
		       ? ACK_TIMEOUT_UNIT_NS << RTE_MAX(qp->attr.timeout, ACK_TIMEOUT_CODE_MIN)
		       : 0;
}

/* The scatter list of the receive WQE that the responder holds. */
static inline struct sgl qp_recv_sgl(const struct qp *qp)
{
	const struct recv_wqe *receive = &qp->responder.receive;

	return (struct sgl){&qp->rq->scope, receive->sges, receive->num_sge,
			    IBV_ACCESS_LOCAL_WRITE};
}

static inline void qp_discard_reordered(struct qp *qp)
{
	reorder_discard(&qp->responder.reorder, qp->transport);
	qp->responder.reorder_until = 0;
}
