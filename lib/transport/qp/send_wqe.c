/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/qp/send_wqe.h"

#define RELIABLE (1 << IBV_QPT_RC | 1 << IBV_QPT_XRC_SEND)
#define CONNECTED (RELIABLE | 1 << IBV_QPT_UC)
#define ANY (CONNECTED | 1 << IBV_QPT_UD)

#define SEGMENTED(op, ending)                                                                 \
	.first = OP_##op##_FIRST, .middle = OP_##op##_MIDDLE, .last = OP_##op##_LAST##ending, \
	.only = OP_##op##_ONLY##ending

const struct wqe_kind wqe_kinds[UINT8_MAX + 1] = {
	[IBV_WR_RDMA_WRITE] = {CONNECTED, IBV_WC_RDMA_WRITE, SEGMENTED(WRITE, )},
	[IBV_WR_RDMA_WRITE_WITH_IMM] = {CONNECTED, IBV_WC_RDMA_WRITE, SEGMENTED(WRITE, _IMM)},
	[IBV_WR_SEND] = {ANY, IBV_WC_SEND, SEGMENTED(SEND, )},
	[IBV_WR_SEND_WITH_IMM] = {ANY, IBV_WC_SEND, SEGMENTED(SEND, _IMM)},
	[IBV_WR_SEND_WITH_INV] = {RELIABLE, IBV_WC_SEND, SEGMENTED(SEND, _INVALIDATE)},
	[IBV_WR_RDMA_READ] = {RELIABLE, IBV_WC_RDMA_READ, .scatters = true,
			      .only = OP_READ_REQUEST},
	[IBV_WR_ATOMIC_CMP_AND_SWP] = {RELIABLE, IBV_WC_COMP_SWAP, .scatters = true,
				       .only = OP_COMPARE_SWAP},
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = {RELIABLE, IBV_WC_FETCH_ADD, .scatters = true,
					 .only = OP_FETCH_ADD},
	[IBV_WR_ATOMIC_WRITE] = {RELIABLE, IBV_WC_ATOMIC_WRITE, .only = OP_ATOMIC_WRITE},
	[ABI_WR_FLUSH] = {RELIABLE, ABI_WC_FLUSH, .only = OP_FLUSH},
	[IBV_WR_LOCAL_INV] = {CONNECTED, IBV_WC_LOCAL_INV, .local = true},
	[IBV_WR_BIND_MW] = {CONNECTED, IBV_WC_BIND_MW, .local = true},
};

static bool length_suits(const struct wqe_kind *kind, uint64_t length)
{
	if (unlikely(opcode_traits(kind->only) & (IS_ATOMIC | IS_ATOMIC_WRITE | IS_FLUSH)))
		return length == (kind->only == OP_FLUSH ? 0 : sizeof(uint64_t));
	return length <= LIMIT_MESSAGE;
}

/* NULL if the bytes would not fit where the WQE says that they are. */
static const uint8_t *find_inline(const struct qp *qp, const struct abi_send_wqe *head,
				  const uint8_t *tail)
{
	const struct abi_staging *staging;

	if (!(head->flags & ABI_SEND_STAGED))
		return head->inline_len <= qp->sq.stride - sizeof(*head) ? tail : NULL;
	staging = qp->scope.domain->staging;
	if (!staging || head->buffer >= ABI_STAGING_BUFFERS || head->inline_len > ABI_STAGED_MAX)
		return NULL;
	return staging->buffers[head->buffer];
}

enum ibv_wc_status send_wqe_fetch(const struct qp *qp, uint32_t index, struct send_wqe *wqe)
{
	const struct abi_send_wqe *head = &wqe->head;
	const uint8_t *tail = send_queue_read(&qp->sq, index, &wqe->head);
	const struct wqe_kind *kind = wqe_kind(head->opcode);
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
		wqe->inline_data = kind->scatters ? NULL : find_inline(qp, head, tail);
		if (unlikely(!wqe->inline_data))
			return IBV_WC_LOC_QP_OP_ERR;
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
