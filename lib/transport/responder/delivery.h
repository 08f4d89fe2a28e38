/* SPDX-License-Identifier: BSD-3-Clause */
/* Scatters an incoming message into a receive WQE, for every type of QP. */
#pragma once

#include "transport/qp/completion.h"

/* Not a real completion status: the WQE is still held, and the packet can be stored later. */
#define DELIVERY_PAGE_FAULT IBV_WC_RESP_TIMEOUT_ERR

/* Fetches a receive WQE, unless the responder holds one. Returns false if none is posted. */
static inline bool delivery_claim(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	if (!responder->holds_wqe)
		responder->holds_wqe = recv_queue_take(qp->rq, qp->transport, &responder->receive);
	return responder->holds_wqe;
}

static inline void responder_end_message(struct responder *responder)
{
	responder->receiving = 0;
	responder->offset = 0;
}

/* For the writes of the packet that is being executed. */
static inline struct write_owner delivery_owner(struct qp *qp, bool is_send)
{
	struct responder *responder = &qp->responder;
	const struct write_tag tag = {responder->expected_psn, responder->msn, is_send};

	return (struct write_owner){&responder->fault, write_tag_pack(tag)};
}

/*
 * A reliable message's writes may wait for those of later messages, because its NAK can still name
 * it. Returns false if a write is known to have failed.
 */
static inline bool delivery_end(struct qp *qp)
{
	writer_end_message(&qp->transport->writer);
	if (qp->type == IBV_QPT_UC || qp->type == IBV_QPT_UD)
		transport_flush_writes(qp->transport);
	return !qp->responder.fault.happened;
}

/* Fills in the CQE for a message that ends with this packet. */
void delivery_describe(const struct qp *qp, const struct packet *packet, uint32_t length,
		       struct abi_cqe *completion);

/* Stores part of a message. The bytes must last until transport_flush_writes(). */
enum ibv_wc_status delivery_store(struct qp *qp, uint32_t offset, const uint8_t *data,
				  uint32_t len);

/*
 * Stores the part that ends the message. A small message for indirect memory goes into the
 * completion instead, and the client copies it with no system call.
 */
enum ibv_wc_status delivery_finish(struct qp *qp, uint32_t offset, const uint8_t *data,
				   uint32_t len, struct abi_cqe *completion);

/* Gives up the message that a UC QP is receiving, and with it any fault of its writes. */
void delivery_abandon(struct qp *qp);
