/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting an incoming message into a receive request, for every type of QP. */
#pragma once

#include "transport/qp/completion.h"

/* No completion has this status. The request is kept, and the packet can be stored later. */
#define DELIVERY_PAGE_FAULT IBV_WC_RESP_TIMEOUT_ERR

/* Takes a request unless the responder already holds one. Returns false if none is posted. */
static inline bool delivery_claim(struct qp *qp)
{
	struct responder *responder = &qp->responder;

	if (!responder->holds_wqe)
		responder->holds_wqe = recv_queue_take(qp->rq, qp->transport, &responder->receive);
	return responder->holds_wqe;
}

/* Starts the completion of a message that ends with this packet. */
void delivery_describe(const struct qp *qp, const struct packet *packet, uint32_t length,
		       struct abi_cqe *completion);

/* Stores part of a message in the request. The bytes must last until transport_flush_writes(). */
enum ibv_wc_status delivery_store(struct qp *qp, uint32_t offset, const uint8_t *data,
				  uint32_t len);

/*
 * Stores the part that ends the message. A small message for indirect memory goes into the
 * completion instead, and the client copies it with no system call.
 */
enum ibv_wc_status delivery_finish(struct qp *qp, uint32_t offset, const uint8_t *data,
				   uint32_t len, struct abi_cqe *completion);
