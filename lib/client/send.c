/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/send.h"

#include <endian.h>

#include "abi/wait.h"
#include "client/cq.h"
#include "client/payload.h"

#define POST_SEND "ibv_post_send"
#define FLAGS_PASSED_ON (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)

int client_send_begin(struct client_qp *qp)
{
	struct client_context *context = client_context_of(qp->verbs.context);

	/* In a forked child the lock may belong to a thread that is not there. */
	if (client_is_inherited(context))
		return -CLIENT_GONE;
	client_lock(&qp->send.lock);
	return 0;
}

static bool awaits_event(struct ibv_cq *cq)
{
	return cq && client_cq_awaits_event(client_cq_of(cq));
}

void client_send_commit(struct client_qp *qp)
{
	const struct ibv_qp *verbs = &qp->verbs;

	client_copy_payloads(qp);
	if (client_work_queue_commit(&qp->send))
		client_ring(client_context_of(verbs->context), qp->send.shared->worker,
			    verbs->qp_num,
			    awaits_event(verbs->send_cq) || awaits_event(verbs->recv_cq)
				    ? ABI_OCCASION_POST_ARMED
				    : ABI_OCCASION_POST);
}

void client_send_cancel(struct client_qp *qp)
{
	qp->send.produced = qp->send.published;
	client_unlock(&qp->send.lock);
}

static void note_signalled(const struct client_qp *qp)
{
	const uint32_t retired = atomic_load_explicit(&qp->send_retired, memory_order_relaxed);
	struct client_context *context = client_context_of(qp->verbs.context);

	if (qp->send.produced - retired > WAIT_BACKLOG_REQUESTS)
		atomic_store_explicit(&client_cq_of(qp->verbs.send_cq)->awaited,
				      &context->workers[qp->send.shared->worker],
				      memory_order_relaxed);
}

int client_send_add(struct client_qp *qp, uint64_t wr_id, enum ibv_wr_opcode opcode,
		    unsigned int flags, struct abi_send_wqe **wqe)
{
	struct client_work_queue *queue = &qp->send;

	if (!queue->accepting)
		return client_refuse(POST_SEND, EINVAL, "QP %u has not been moved to RTS",
				     qp->verbs.qp_num);
	if ((unsigned int)opcode >= 32 || !(qp->opcodes & (1U << opcode)))
		return client_refuse(POST_SEND, EINVAL, "QP %u is of a type that has no opcode %u",
				     qp->verbs.qp_num, opcode);
	if (client_work_queue_full(queue, &qp->send_retired))
		return client_refuse_probe(
			POST_SEND, ENOMEM,
			"the send queue of QP %u is full: polling a signalled send's completion frees its slot and those before it",
			qp->verbs.qp_num);
	*wqe = client_work_queue_slot(queue, queue->produced++);
	memset(*wqe, 0, sizeof(**wqe));
	(*wqe)->wr_id = wr_id;
	(*wqe)->opcode = (uint8_t)opcode;
	(*wqe)->flags = flags & FLAGS_PASSED_ON;

	if ((flags & IBV_SEND_SIGNALED) || qp->signal_all)
		note_signalled(qp);
	return 0;
}

int client_send_set_sges(struct client_qp *qp, struct abi_send_wqe *wqe, const struct ibv_sge *sges,
			 size_t count)
{
	struct ibv_sge *list = (struct ibv_sge *)(wqe + 1);

	if (count > qp->send.max_sge)
		return client_refuse(POST_SEND, EINVAL, "num_sge is %zd, and max_send_sge %u",
				     count, qp->send.max_sge);
	for (size_t i = 0; i < count; i++)
		list[i] = sges[i];
	wqe->num_sge = (uint16_t)count;
	return 0;
}

int client_send_append(struct client_qp *qp, struct abi_send_wqe *wqe, const void *bytes,
		       size_t len)
{
	if (!has_payload(wqe))
		return client_refuse(POST_SEND, EINVAL, "only a SEND or a WRITE takes inline data");
	if (len > qp->max_inline - wqe->inline_len)
		return client_refuse(POST_SEND, EINVAL,
				     "%zu bytes are inline, and max_inline_data is %u",
				     len + wqe->inline_len, qp->max_inline);
	if (len)
		memcpy((uint8_t *)(wqe + 1) + wqe->inline_len, bytes, len);
	wqe->flags |= IBV_SEND_INLINE;
	wqe->inline_len += (uint32_t)len;
	return 0;
}

int client_send_set_address(struct client_qp *qp, struct abi_send_wqe *wqe, struct ibv_ah *ah,
			    uint32_t qpn, uint32_t qkey)
{
	if (!ah || qp->verbs.qp_type != IBV_QPT_UD)
		return client_refuse(
			POST_SEND, EINVAL,
			"a send on a UD QP needs an address handle, and no other takes one");
	wqe->datagram.address = client_ah_of(ah)->address;
	wqe->datagram.qpn = qpn;
	wqe->datagram.qkey = qkey;
	return 0;
}

int client_send_set_bind(struct abi_send_wqe *wqe, enum ibv_mw_type type, struct ibv_mw *mw,
			 uint32_t new_key, const struct ibv_mw_bind_info *info)
{
	if (!mw || (!info->mr && info->length))
		return client_refuse("binding a window", EINVAL,
				     "it needs a window, and a region unless its length is 0");
	wqe->bind.va = info->addr;
	wqe->bind.length = info->length;
	wqe->bind.window_key = mw->rkey;
	wqe->bind.new_key = new_key;
	wqe->bind.region_key = info->mr ? info->mr->lkey : 0;
	wqe->bind.access = info->mw_access_flags;
	wqe->bind.type = (uint8_t)type;
	if (mw->type == type)
		mw->rkey = (mw->rkey & ~(uint32_t)UINT8_MAX) | (uint8_t)new_key;
	return 0;
}

static int set_payload(struct client_qp *qp, struct abi_send_wqe *wqe, const struct ibv_send_wr *wr)
{
	int error = 0;

	if (!(wr->send_flags & IBV_SEND_INLINE) || !has_payload(wqe))
		return client_send_set_sges(qp, wqe, wr->sg_list, (size_t)wr->num_sge);
	for (int i = 0; i < wr->num_sge && !error; i++)
		error = client_send_append(qp, wqe, (const void *)(uintptr_t)wr->sg_list[i].addr,
					   wr->sg_list[i].length);
	return error;
}

static int fill(struct client_qp *qp, struct abi_send_wqe *wqe, const struct ibv_send_wr *wr)
{
	int error = 0;

	if (qp->verbs.qp_type == IBV_QPT_XRC_SEND)
		wqe->srqn = wr->qp_type.xrc.remote_srqn;
	switch ((unsigned int)wr->opcode) {
	case ABI_WR_FLUSH:
		return client_refuse(
			POST_SEND, EINVAL,
			"struct ibv_send_wr has no fields for a FLUSH: use ibv_wr_flush");
	case IBV_WR_BIND_MW:
		return client_send_set_bind(wqe, IBV_MW_TYPE_2, wr->bind_mw.mw, wr->bind_mw.rkey,
					    &wr->bind_mw.bind_info);
	case IBV_WR_LOCAL_INV:
		wqe->immediate = wr->invalidate_rkey;
		return 0;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		wqe->remote.va = wr->wr.atomic.remote_addr;
		wqe->remote.rkey = wr->wr.atomic.rkey;
		wqe->remote.compare_add = wr->wr.atomic.compare_add;
		wqe->remote.swap = wr->wr.atomic.swap;
		break;
	case IBV_WR_SEND_WITH_INV:
		wqe->immediate = wr->invalidate_rkey;
		break;
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
		wqe->immediate = be32toh(wr->imm_data);
		if (qp->verbs.qp_type == IBV_QPT_UD)
			error = client_send_set_address(qp, wqe, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
							wr->wr.ud.remote_qkey);
		break;
	default:
		wqe->immediate = be32toh(wr->imm_data);
		wqe->remote.va = wr->wr.rdma.remote_addr;
		wqe->remote.rkey = wr->wr.rdma.rkey;
		break;
	}
	return error ? error : set_payload(qp, wqe, wr);
}

static int post_one(struct client_qp *qp, const struct ibv_send_wr *wr)
{
	struct abi_send_wqe *wqe;
	int error = client_send_add(qp, wr->wr_id, wr->opcode, wr->send_flags, &wqe);

	if (error)
		return error;
	error = fill(qp, wqe, wr);
	if (error)
		qp->send.produced--;
	return error;
}

int client_post_send(struct client_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	int error = client_send_begin(qp);

	if (error) {
		client_send_cancel(qp);
	} else {
		for (; wr; wr = wr->next) {
			error = post_one(qp, wr);
			if (error)
				break;
		}
		client_send_commit(qp);
	}
	if (error && bad)
		*bad = wr;
	return error;
}

int client_post_bind(struct client_qp *qp, struct ibv_mw *mw, const struct ibv_mw_bind *bind)
{
	const uint32_t new_key = ibv_inc_rkey(mw->rkey);
	struct abi_send_wqe *wqe;
	int error = client_send_begin(qp);

	if (!error)
		error = client_send_add(qp, bind->wr_id, IBV_WR_BIND_MW, bind->send_flags, &wqe);
	if (!error)
		error = client_send_set_bind(wqe, IBV_MW_TYPE_1, mw, new_key, &bind->bind_info);
	if (error) {
		client_send_cancel(qp);
		return error;
	}
	client_send_commit(qp);
	return 0;
}
