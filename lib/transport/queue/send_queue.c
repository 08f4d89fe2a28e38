/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/queue/send_queue.h"

#include "transport/qp.h"

#define RC (1 << IBV_QPT_RC)
#define CONNECTED (RC | 1 << IBV_QPT_UC)
#define ANY (CONNECTED | 1 << IBV_QPT_UD)

#define SEGMENTED(op, ending)                                                                 \
	.first = OP_##op##_FIRST, .middle = OP_##op##_MIDDLE, .last = OP_##op##_LAST##ending, \
	.only = OP_##op##_ONLY##ending

const struct wqe_kind wqe_kinds[UINT8_MAX + 1] = {
	[IBV_WR_RDMA_WRITE] = {CONNECTED, IBV_WC_RDMA_WRITE, SEGMENTED(WRITE, )},
	[IBV_WR_RDMA_WRITE_WITH_IMM] = {CONNECTED, IBV_WC_RDMA_WRITE, SEGMENTED(WRITE, _IMM)},
	[IBV_WR_SEND] = {ANY, IBV_WC_SEND, SEGMENTED(SEND, )},
	[IBV_WR_SEND_WITH_IMM] = {ANY, IBV_WC_SEND, SEGMENTED(SEND, _IMM)},
	[IBV_WR_SEND_WITH_INV] = {RC, IBV_WC_SEND, SEGMENTED(SEND, _INVALIDATE)},
	[IBV_WR_RDMA_READ] = {RC, IBV_WC_RDMA_READ, .scatters = true, .only = OP_READ_REQUEST},
	[IBV_WR_ATOMIC_CMP_AND_SWP] = {RC, IBV_WC_COMP_SWAP, .scatters = true,
				       .only = OP_COMPARE_SWAP},
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = {RC, IBV_WC_FETCH_ADD, .scatters = true,
					 .only = OP_FETCH_ADD},
	[IBV_WR_ATOMIC_WRITE] = {RC, IBV_WC_ATOMIC_WRITE, .only = OP_ATOMIC_WRITE},
	[IBV_WR_LOCAL_INV] = {CONNECTED, IBV_WC_LOCAL_INV, .local = true},
	[IBV_WR_BIND_MW] = {CONNECTED, IBV_WC_BIND_MW, .local = true},
};

void send_queue_init(struct send_queue *queue, struct abi_work_queue *shared,
		     const struct ibv_qp_cap *cap)
{
	*queue = (struct send_queue){
		.shared = shared,
		.mask = abi_slot_count(cap->max_send_wr) - 1,
		.stride = abi_send_stride(cap->max_send_sge, cap->max_inline_data),
	};
}

bool send_queue_has_next(struct send_queue *queue, struct transport *transport)
{
	uint32_t produced;

	if (queue->next != queue->produced)
		return true;
	if (queue->parked)
		return false;

	produced = atomic_load_explicit(&queue->shared->produced, memory_order_acquire);
	if (produced == queue->next)
		produced = abi_work_queue_park(queue->shared);
	if (unlikely(produced - queue->next > queue->mask + 1 - (queue->next - queue->completed))) {
		transport_count(transport, COUNTER_corrupt_queues);
		produced = queue->next;
	}
	queue->produced = produced;
	queue->parked = produced == queue->next;
	return !queue->parked;
}

void send_queue_discard(struct send_queue *queue)
{
	queue->produced = atomic_load(&queue->shared->produced);
	queue->next = queue->produced;
	queue->completed = queue->produced;
	queue->parked = false;
}

static const uint8_t *copy_head(const struct send_queue *queue, uint32_t index,
				struct abi_send_wqe *head)
{
	const uint8_t *slot = queue->shared->slots + (size_t)(index & queue->mask) * queue->stride;

	memcpy(head, slot, sizeof(*head));
	/* From here on the compiler must not go back to the slot for a field. */
	rte_compiler_barrier();
	return slot + sizeof(*head);
}

static bool length_suits(const struct wqe_kind *kind, uint64_t length)
{
	if (opcode_traits(kind->only) & (IS_ATOMIC | IS_ATOMIC_WRITE))
		return length == sizeof(uint64_t);
	return length <= LIMIT_MESSAGE;
}

enum ibv_wc_status send_wqe_fetch(const struct qp *qp, uint32_t index, struct send_wqe *wqe)
{
	const struct abi_send_wqe *head = &wqe->head;
	const uint8_t *tail = copy_head(&qp->sq, index, &wqe->head);
	const struct wqe_kind *kind = wqe_kind(head->opcode);
	const uint32_t tail_room = qp->sq.stride - (uint32_t)sizeof(*head);
	uint64_t length;

	wqe->index = index;
	wqe->inline_data = NULL;
	wqe->sgl = (struct sgl){
		.scope = &qp->scope,
		.list = wqe->sges,
		.rights = kind->scatters ? IBV_ACCESS_LOCAL_WRITE : 0,
	};
	if (unlikely(!(kind->qp_types & 1 << qp->type)))
		return IBV_WC_LOC_QP_OP_ERR;

	if (head->flags & IBV_SEND_INLINE) {
		if (unlikely(kind->scatters || head->inline_len > tail_room))
			return IBV_WC_LOC_QP_OP_ERR;
		wqe->inline_data = tail;
		length = head->inline_len;
	} else {
		if (unlikely(head->num_sge > qp->attr.cap.max_send_sge))
			return IBV_WC_LOC_QP_OP_ERR;
		wqe->sgl.count = head->num_sge;
		memcpy(wqe->sges, tail, head->num_sge * sizeof(wqe->sges[0]));
		length = sgl_length(&wqe->sgl);
	}
	wqe->length = (uint32_t)length;
	return length_suits(kind, length) ? IBV_WC_SUCCESS : IBV_WC_LOC_LEN_ERR;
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
	copy_head(&qp->sq, qp->sq.completed++, &head);
	push_completion(qp, head.wr_id, head.opcode, 0, status);
}
