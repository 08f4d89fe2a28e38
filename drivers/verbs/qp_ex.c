/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ibv_wr_*() calls, which build requests in place. They return nothing, so a batch keeps its
 * first error, ignores the calls after it, and is dropped whole by ibv_wr_complete().
 */
#include <endian.h>

#include "client/send.h"
#include "driver.h"
#include "newer.h"

static struct client_qp *qp_of(struct ibv_qp_ex *verbs)
{
	return client_qp_of(&verbs->qp_base);
}

static void wr_start(struct ibv_qp_ex *verbs)
{
	struct client_qp *qp = qp_of(verbs);

	qp->batch_error = client_send_begin(qp);
}

static void wr_abort(struct ibv_qp_ex *verbs)
{
	client_send_cancel(qp_of(verbs));
}

static int wr_complete(struct ibv_qp_ex *verbs)
{
	struct client_qp *qp = qp_of(verbs);
	const int error = qp->batch_error;

	if (error)
		client_send_cancel(qp);
	else
		client_send_commit(qp);
	return errno_or_zero(error);
}

/* Each of these three returns NULL once the batch has failed. */
static struct abi_send_wqe *add(struct ibv_qp_ex *verbs, enum ibv_wr_opcode opcode,
				uint32_t immediate)
{
	struct client_qp *qp = qp_of(verbs);
	struct abi_send_wqe *wqe = NULL;

	if (!qp->batch_error)
		qp->batch_error = client_send_add(qp, verbs->wr_id, opcode, verbs->wr_flags, &wqe);
	if (wqe)
		wqe->immediate = immediate;
	return wqe;
}

static struct abi_send_wqe *add_remote(struct ibv_qp_ex *verbs, enum ibv_wr_opcode opcode,
				       uint32_t immediate, uint32_t rkey, uint64_t va)
{
	struct abi_send_wqe *wqe = add(verbs, opcode, immediate);

	if (wqe) {
		wqe->remote.va = va;
		wqe->remote.rkey = rkey;
	}
	return wqe;
}

static struct abi_send_wqe *last(struct client_qp *qp)
{
	struct abi_send_wqe *wqe;

	if (qp->batch_error)
		return NULL;
	wqe = client_send_last(qp);
	if (!wqe)
		qp->batch_error =
			client_refuse("ibv_wr_complete", EINVAL,
				      "data or an address was set before any request was begun");
	return wqe;
}

static void wr_send(struct ibv_qp_ex *verbs)
{
	add(verbs, IBV_WR_SEND, 0);
}

static void wr_send_imm(struct ibv_qp_ex *verbs, __be32 immediate)
{
	add(verbs, IBV_WR_SEND_WITH_IMM, be32toh(immediate));
}

static void wr_send_inv(struct ibv_qp_ex *verbs, uint32_t key)
{
	add(verbs, IBV_WR_SEND_WITH_INV, key);
}

static void wr_local_inv(struct ibv_qp_ex *verbs, uint32_t key)
{
	add(verbs, IBV_WR_LOCAL_INV, key);
}

static void wr_rdma_read(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t va)
{
	add_remote(verbs, IBV_WR_RDMA_READ, 0, rkey, va);
}

static void wr_rdma_write(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t va)
{
	add_remote(verbs, IBV_WR_RDMA_WRITE, 0, rkey, va);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t va, __be32 immediate)
{
	add_remote(verbs, IBV_WR_RDMA_WRITE_WITH_IMM, be32toh(immediate), rkey, va);
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t va, uint64_t compare,
			      uint64_t swap)
{
	struct abi_send_wqe *wqe = add_remote(verbs, IBV_WR_ATOMIC_CMP_AND_SWP, 0, rkey, va);

	if (wqe) {
		wqe->remote.compare_add = compare;
		wqe->remote.swap = swap;
	}
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t va,
				uint64_t addend)
{
	struct abi_send_wqe *wqe = add_remote(verbs, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, rkey, va);

	if (wqe)
		wqe->remote.compare_add = addend;
}

static void wr_bind_mw(struct ibv_qp_ex *verbs, struct ibv_mw *mw, uint32_t key,
		       const struct ibv_mw_bind_info *info)
{
	struct abi_send_wqe *wqe = add(verbs, IBV_WR_BIND_MW, 0);

	if (wqe)
		qp_of(verbs)->batch_error = client_send_set_bind(wqe, IBV_MW_TYPE_2, mw, key, info);
}

static void wr_set_ud_addr(struct ibv_qp_ex *verbs, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct client_qp *qp = qp_of(verbs);
	struct abi_send_wqe *wqe = last(qp);

	if (wqe)
		qp->batch_error = client_send_set_address(qp, wqe, ah, qpn, qkey);
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *verbs, uint32_t srqn)
{
	struct abi_send_wqe *wqe = last(qp_of(verbs));

	if (wqe)
		wqe->srqn = srqn;
}

/* An atomic write has its value already and a FLUSH has none, so both ignore any data. */
static struct abi_send_wqe *last_without_data(struct client_qp *qp)
{
	struct abi_send_wqe *wqe = last(qp);

	return wqe && wqe->opcode != IBV_WR_ATOMIC_WRITE && wqe->opcode != ABI_WR_FLUSH ? wqe
											: NULL;
}

static void wr_set_sge_list(struct ibv_qp_ex *verbs, size_t count, const struct ibv_sge *sges)
{
	struct client_qp *qp = qp_of(verbs);
	struct abi_send_wqe *wqe = last_without_data(qp);

	if (wqe)
		qp->batch_error = client_send_set_sges(qp, wqe, sges, count);
}

static void wr_set_sge(struct ibv_qp_ex *verbs, uint32_t lkey, uint64_t address, uint32_t length)
{
	wr_set_sge_list(verbs, 1, &(struct ibv_sge){address, length, lkey});
}

static void wr_set_inline_data(struct ibv_qp_ex *verbs, void *bytes, size_t length)
{
	struct client_qp *qp = qp_of(verbs);
	struct abi_send_wqe *wqe = last_without_data(qp);

	if (wqe)
		qp->batch_error = client_send_append(qp, wqe, bytes, length);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *verbs, size_t count,
				    const struct ibv_data_buf *list)
{
	for (size_t i = 0; i < count; i++)
		wr_set_inline_data(verbs, list[i].addr, list[i].length);
}

static void wr_atomic_write(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t va, const void *value)
{
	struct client_qp *qp = qp_of(verbs);
	struct abi_send_wqe *wqe = add_remote(verbs, IBV_WR_ATOMIC_WRITE, 0, rkey, va);

	if (wqe)
		qp->batch_error = client_send_append(qp, wqe, value, sizeof(uint64_t));
}

static void wr_flush(struct ibv_qp_ex *verbs, uint32_t rkey, uint64_t va, size_t length,
		     uint8_t placement, uint8_t selectivity)
{
	struct abi_send_wqe *wqe = add_remote(verbs, (enum ibv_wr_opcode)ABI_WR_FLUSH, 0, rkey, va);

	if (!wqe)
		return;
	if (!placement || placement > (ABI_FLUSH_GLOBAL | ABI_FLUSH_PERSISTENT) ||
	    selectivity > ABI_FLUSH_MR || (selectivity == ABI_FLUSH_RANGE && length > UINT32_MAX))
		qp_of(verbs)->batch_error = client_refuse(
			"ibv_wr_flush", EINVAL,
			"its type or level is unknown, or its range is 4 GiB or more");
	wqe->flush.length = (uint32_t)length;
	wqe->flush.placement = placement;
	wqe->flush.selectivity = selectivity;
}

int check_send_ops(enum ibv_qp_type type, uint64_t flags)
{
	/* But for these two, which come together, each flag is the bit of its opcode. */
	const uint32_t placing = 1U << IBV_WR_ATOMIC_WRITE | 1U << ABI_WR_FLUSH;
	uint64_t supported = client_qp_opcodes(type);

	if (supported & placing)
		supported ^= placing | IBV_QP_EX_WITH_ATOMIC_WRITE | QP_EX_WITH_FLUSH;
	if (flags & ~supported)
		return client_refuse("ibv_create_qp_ex", EOPNOTSUPP,
				     "this type of QP lacks the send_ops_flags %#llx",
				     (unsigned long long)(flags & ~supported));
	return 0;
}

void install_send_ops(struct ibv_qp_ex *qp)
{
	qp->wr_start = wr_start;
	qp->wr_complete = wr_complete;
	qp->wr_abort = wr_abort;
	qp->wr_send = wr_send;
	qp->wr_send_imm = wr_send_imm;
	qp->wr_send_inv = wr_send_inv;
	qp->wr_local_inv = wr_local_inv;
	qp->wr_rdma_read = wr_rdma_read;
	qp->wr_rdma_write = wr_rdma_write;
	qp->wr_rdma_write_imm = wr_rdma_write_imm;
	qp->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	qp->wr_atomic_fetch_add = wr_atomic_fetch_add;
	qp->wr_atomic_write = wr_atomic_write;
	qp_of(qp)->newer.wr_flush = wr_flush;
	qp->wr_bind_mw = wr_bind_mw;
	qp->wr_set_ud_addr = wr_set_ud_addr;
	qp->wr_set_xrc_srqn = wr_set_xrc_srqn;
	qp->wr_set_sge = wr_set_sge;
	qp->wr_set_sge_list = wr_set_sge_list;
	qp->wr_set_inline_data = wr_set_inline_data;
	qp->wr_set_inline_data_list = wr_set_inline_data_list;
	install_memcheck_send_ops(qp);
}
