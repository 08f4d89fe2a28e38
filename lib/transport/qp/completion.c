/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/qp/completion.h"

#include "transport/qp/send_wqe.h"

/* An overrun fails the QP at its next qp_transmit(), before anything more is acknowledged. */
static void publish(struct qp *qp, struct cq *cq, const struct abi_cqe *completion, bool solicited)
{
	if (unlikely(!cq_push(cq, qp->transport, completion, solicited)))
		qp->overran_cq = true;
}

/* The message that could not be stored fails, and those behind it are flushed. */
static void apply_fault(struct held_cqe *held)
{
	struct responder *responder = &held->qp->responder;
	const struct write_tag tag = write_tag_unpack(responder->fault.tag);

	if (!(held->cqe.opcode & IBV_WC_RECV) || held->cqe.status != IBV_WC_SUCCESS ||
	    psn_before(held->msn, tag.msn))
		return;
	held->cqe.deliver_to = 0;
	held->cqe.status = IBV_WC_WR_FLUSH_ERR;
	if (held->msn == tag.msn) {
		held->cqe.status = tag.is_send ? IBV_WC_LOC_PROT_ERR : IBV_WC_LOC_ACCESS_ERR;
		responder->fault_has_cqe = true;
	}
}

/* True for the CQE of a READ whose response could not be stored, and for those behind it. */
static bool is_void(const struct held_cqe *held)
{
	const struct write_fault *fault = &held->qp->requester.fault;

	return unlikely(fault->happened) && !(held->cqe.opcode & IBV_WC_RECV) &&
	       index_before((uint32_t)fault->tag, held->cqe.send_index);
}

void transport_flush_writes(struct transport *transport)
{
	writer_flush(&transport->writer);
	for (uint32_t i = 0; i < transport->held_count; i++) {
		struct held_cqe *held = &transport->held[i];

		if (unlikely(held->qp->responder.fault.happened))
			apply_fault(held);
		if (!is_void(held))
			publish(held->qp, held->cq, &held->cqe, held->solicited);
	}
	transport->held_count = 0;
}

/* No CQE overtakes a write, nor a CQE that waits for one. */
static void qp_complete(struct qp *qp, struct cq *cq, const struct abi_cqe *completion,
			bool solicited)
{
	struct transport *transport = qp->transport;
	struct held_cqe *held = &transport->held[transport->held_count];

	if (writer_is_empty(&transport->writer) && !transport->held_count &&
	    likely(!qp->responder.fault.happened)) {
		publish(qp, cq, completion, solicited);
		return;
	}
	memcpy(&held->cqe, completion,
	       completion->deliver_to ? sizeof(*completion) : offsetof(struct abi_cqe, stamp));
	held->qp = qp;
	held->cq = cq;
	held->msn = qp->responder.msn;
	held->solicited = solicited;
	if (++transport->held_count == HELD_CQES || unlikely(qp->responder.fault.happened))
		transport_flush_writes(transport);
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
	if (signalled && likely(!qp->requester.fault.happened))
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

	qp_completion_init(qp, &completion, 0, IBV_WC_RECV, status);
	qp_complete_receive(qp, &completion, false);
}
