/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/responder/delivery.h"

#include <errno.h>
#include <rte_memcpy.h>

void delivery_describe(const struct qp *qp, const struct packet *packet, uint32_t length,
		       struct abi_cqe *completion)
{
	qp_completion_init(qp, completion, 0,
			   packet->traits & IS_WRITE ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
			   IBV_WC_SUCCESS);
	completion->byte_len = length;
	completion->src_qpn = qp->attr.dest_qp_num;
	completion->vlan_tci = packet->vlan_tci;
	if (packet->traits & (HAS_IMMEDIATE | HAS_IETH)) {
		completion->immediate = packet->headers.immediate;
		completion->flags = packet->traits & HAS_IETH ? IBV_WC_WITH_INV : IBV_WC_WITH_IMM;
	}
}

enum ibv_wc_status delivery_store(struct qp *qp, uint32_t offset, const uint8_t *data, uint32_t len)
{
	const struct sgl sgl = qp_recv_sgl(qp);
	int error;

	if (unlikely((uint64_t)offset + len > RTE_MIN(sgl_length(&sgl), (uint64_t)LIMIT_MESSAGE)))
		return IBV_WC_LOC_LEN_ERR;
	error = writer_add(&qp->transport->writer, &sgl, offset, data, len,
			   delivery_owner(qp, true));
	if (unlikely(error))
		return error == -EAGAIN ? DELIVERY_PAGE_FAULT : IBV_WC_LOC_PROT_ERR;
	return IBV_WC_SUCCESS;
}

/* Pageable memory may not be there, and the client's copy would crash. */
static bool deliver_small(const struct qp *qp, const uint8_t *data, uint32_t len,
			  struct abi_cqe *completion)
{
	const struct sgl sgl = qp_recv_sgl(qp);
	struct mr_range range;

	if (len == 0 || len > ABI_SMALL_MESSAGE || !sgl_resolve_indirect(&sgl, 0, len, &range))
		return false;
	completion->deliver_to = mr_range_address(&range);
	completion->deliver_key = range.region->entry.key;
	/* The whole field is copied to the client, and must not carry another's bytes. */
	memset(completion->data, 0, ABI_SMALL_MESSAGE);
	rte_memcpy(completion->data, data, len);
	return true;
}

enum ibv_wc_status delivery_finish(struct qp *qp, uint32_t offset, const uint8_t *data,
				   uint32_t len, struct abi_cqe *completion)
{
	enum ibv_wc_status status;

	if (offset == 0 && deliver_small(qp, data, len, completion))
		return IBV_WC_SUCCESS;
	status = delivery_store(qp, offset, data, len);
	return delivery_end(qp) || status != IBV_WC_SUCCESS ? status : IBV_WC_LOC_PROT_ERR;
}

void delivery_abandon(struct qp *qp)
{
	transport_flush_writes(qp->transport);
	responder_end_message(&qp->responder);
	qp->responder.fault.happened = false;
}
