/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/qp/completion.h"

#include "transport/qp/send_wqe.h"

/* An overrun fails the QP at its next qp_transmit(), before anything more is acknowledged. */
static void qp_complete(struct qp *qp, struct cq *cq, const struct abi_cqe *completion,
			bool solicited)
{
	if (unlikely(!cq_push(cq, qp->transport, completion, solicited)))
		qp->overran_cq = true;
}

static void push_completion(struct qp *qp, uint64_t wr_id, uint8_t wr_opcode, uint32_t length,
			    enum ibv_wc_status status)
{
	struct abi_cqe completion;

	qp_completion_init(qp, &completion, wr_id, wqe_kind(wr_opcode)->wc_opcode, status);
	completion.byte_len = length;
	completion.send_index = qp->sq.completed;
	qp_complete(qp, qp->send_cq, &completion, false);
}

void send_complete(struct qp *qp, uint64_t wr_id, uint8_t wr_opcode, uint32_t length,
		   bool signalled)
{
	qp->sq.completed++;
	if (signalled)
		push_completion(qp, wr_id, wr_opcode, length, IBV_WC_SUCCESS);
}

void send_complete_error(struct qp *qp, enum ibv_wc_status status)
{
	struct abi_send_wqe head;

	if (qp->sq.next == qp->sq.completed)
		qp->sq.next++;
	send_queue_read(&qp->sq, qp->sq.completed++, &head);
	push_completion(qp, head.wr_id, head.opcode, 0, status);
}

void qp_complete_receive(struct qp *qp, struct abi_cqe *completion, bool solicited)
{
	completion->wr_id = qp->responder.receive.wr_id;
	completion->tag = qp->responder.receive.tag;
	qp->responder.holds_wqe = false;
	qp_complete(qp, qp->recv_cq, completion, solicited);
}

void qp_fail_receive(struct qp *qp, enum ibv_wc_status status)
{
	struct abi_cqe completion;

	/* The CQE returns the buffer to the program, so deferred writes must come first. */
	transport_flush_writes(qp->transport);
	qp_completion_init(qp, &completion, 0, IBV_WC_RECV, status);
	qp_complete_receive(qp, &completion, false);
}
