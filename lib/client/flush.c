/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/flush.h"

void client_flush_begin(struct client_context *context)
{
	struct client_cq *cq;

	pthread_mutex_lock(&context->lock);
	if (!context->flushing) {
		LIST_FOREACH(cq, &context->cqs, link)
			client_cq_recover(cq);
	}
	context->flushing = true;
	pthread_mutex_unlock(&context->lock);
}

static struct ibv_wc flushed(const struct client_qp *qp, uint64_t wr_id, enum ibv_wc_opcode opcode)
{
	return (struct ibv_wc){
		.wr_id = wr_id,
		.status = IBV_WC_WR_FLUSH_ERR,
		.opcode = opcode,
		.qp_num = qp->verbs.qp_num,
	};
}

static enum ibv_wc_opcode completion_opcode(uint8_t opcode)
{
	switch (opcode) {
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return IBV_WC_RDMA_WRITE;
	case IBV_WR_RDMA_READ:
		return IBV_WC_RDMA_READ;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return IBV_WC_COMP_SWAP;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return IBV_WC_FETCH_ADD;
	case IBV_WR_ATOMIC_WRITE:
		return IBV_WC_ATOMIC_WRITE;
	case ABI_WR_FLUSH:
		return (enum ibv_wc_opcode)ABI_WC_FLUSH;
	case IBV_WR_LOCAL_INV:
		return IBV_WC_LOCAL_INV;
	case IBV_WR_BIND_MW:
		return IBV_WC_BIND_MW;
	default:
		return IBV_WC_SEND;
	}
}

static bool has_sends(const struct client_qp *qp)
{
	return qp->send_retired != qp->send.shared->produced;
}

static struct ibv_wc flush_send(struct client_qp *qp)
{
	const struct abi_send_wqe *wqe = client_work_queue_slot(&qp->send, qp->send_retired);
	const struct ibv_wc wc = flushed(qp, wqe->wr_id, completion_opcode(wqe->opcode));

	qp->send_retired++;
	return wc;
}

/* An SRQ's receives are flushed on the first of its QPs to be polled, so that none is left. */
int client_flush_take(struct client_cq *cq, int count, struct ibv_wc *wc,
		      struct client_wc_extra *extra)
{
	struct client_context *context = client_context_of(cq->verbs.context);
	struct client_qp *qp;
	uint64_t wr_id;
	int taken = 0;

	pthread_mutex_lock(&context->lock);
	LIST_FOREACH(qp, &cq->senders, link) {
		for (; taken < count && has_sends(qp); taken++) {
			wc[taken] = flush_send(qp);
			if (extra)
				extra[taken] = (struct client_wc_extra){
					.qp = qp, .send_index = qp->send_retired};
		}
	}
	LIST_FOREACH(qp, &cq->receivers, receiver_link) {
		for (; taken < count && outstanding_flush_one(qp->outstanding, &wr_id); taken++) {
			wc[taken] = flushed(qp, wr_id, IBV_WC_RECV);
			if (extra)
				extra[taken] = (struct client_wc_extra){.qp = qp};
		}
	}
	pthread_mutex_unlock(&context->lock);
	return taken;
}

static bool has_something_to_poll(const struct client_cq *cq)
{
	const struct client_qp *qp;

	for (const struct client_cq_ring *ring = cq->oldest; ring; ring = ring->newer) {
		if (cq_ring_ready(ring, ring->consumed))
			return true;
	}
	LIST_FOREACH(qp, &cq->senders, link) {
		if (has_sends(qp))
			return true;
	}
	LIST_FOREACH(qp, &cq->receivers, receiver_link) {
		if (outstanding_any(qp->outstanding))
			return true;
	}
	return false;
}

struct client_cq *client_flush_event(struct client_channel *channel)
{
	struct client_context *context = client_context_of(channel->verbs.context);
	struct client_cq *cq, *found = NULL;

	client_flush_begin(context);
	pthread_mutex_lock(&context->lock);
	for (cq = LIST_FIRST(&context->cqs); cq && !found; cq = LIST_NEXT(cq, link)) {
		client_lock(&cq->lock);
		if (cq->verbs.channel == &channel->verbs && has_something_to_poll(cq) &&
		    atomic_exchange(&cq->newest->shared->armed, 0))
			found = client_source_claim(context, cq->source.handle);
		client_unlock(&cq->lock);
	}
	pthread_mutex_unlock(&context->lock);
	return found;
}
