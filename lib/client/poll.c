/* SPDX-License-Identifier: BSD-3-Clause */
/* The hot path of a completion queue. */
#include <endian.h>

#include "client/cq_ring.h"
#include "client/qp.h"

/* A program that spins on a dead device learns of it after this many empty polls. */
#define POLLS_PER_CHECK 1024

static void translate(const struct abi_completion *completion, struct ibv_wc *wc)
{
	*wc = (struct ibv_wc){
		.wr_id = completion->wr_id,
		.status = completion->status,
		.opcode = completion->opcode,
		.byte_len = completion->byte_len,
		.invalidated_rkey = completion->immediate,
		.qp_num = completion->qpn,
		.src_qp = completion->src_qpn,
		.wc_flags = completion->flags,
		.sl = completion->sl,
	};
	if (completion->flags & IBV_WC_WITH_IMM)
		wc->imm_data = htobe32(completion->immediate);
}

/* Gives the program back what the completion frees: a receive buffer, or send slots. */
static void hand_back(struct client_cq_ring *ring, uint32_t index,
		      const struct abi_completion *completion)
{
	struct client_qp *qp = (struct client_qp *)(uintptr_t)completion->cookie;
	const uint32_t send_index = completion->send_index;

	if (completion->opcode & IBV_WC_RECV) {
		cq_ring_deliver(completion);
		return;
	}
	/* The CQ's slot goes first: another thread may post at once, and its completion needs one.
	 */
	cq_ring_release(ring, index + 1);
	atomic_store_explicit(&qp->send_retired, send_index, memory_order_release);
}

static int take_from(struct client_cq_ring *ring, int taken, int count, struct ibv_wc *wc,
		     struct client_wc_extra *extra)
{
	const struct abi_completion *completion;
	uint32_t index = ring->consumed;

	for (; taken < count && (completion = cq_ring_ready(ring, index)); index++) {
		if (completion->cookie == COOKIE_PURGED)
			continue;
		translate(completion, &wc[taken]);
		if (extra) {
			extra[taken].timestamp = completion->timestamp;
			extra[taken].qp = (struct client_qp *)(uintptr_t)completion->cookie;
			extra[taken].send_index = completion->send_index;
			extra[taken].vlan_tci = completion->vlan_tci;
		}
		hand_back(ring, index, completion);
		taken++;
	}
	if (index != ring->consumed)
		cq_ring_release(ring, index);
	return taken;
}

static int take(struct client_cq *cq, int count, struct ibv_wc *wc, struct client_wc_extra *extra)
{
	int taken = 0;

	client_lock(&cq->lock);
	for (;;) {
		taken = take_from(cq->oldest, taken, count, wc, extra);
		if (!cq->oldest->newer || taken >= count)
			break;
		cq_ring_retire(cq);
	}
	client_unlock(&cq->lock);
	return taken;
}

int client_cq_take(struct client_cq *cq, int count, struct ibv_wc *wc,
		   struct client_wc_extra *extra)
{
	const struct client_context *context = client_context_of(cq->verbs.context);
	enum abi_assistance assistance;
	int taken;

	if (client_is_inherited(context))
		return 0;
	taken = take(cq, count, wc, extra);
	if (taken || !context->assist)
		return taken;
	assistance = context->assist();
	atomic_store_explicit(&cq->keeps_core, assistance == ABI_ASSIST_BUSY, memory_order_relaxed);
	return take(cq, count, wc, extra);
}

int client_cq_idle(struct client_cq *cq)
{
	struct client_context *context = client_context_of(cq->verbs.context);
	const uint32_t polls = atomic_load_explicit(&cq->empty_polls, memory_order_relaxed) + 1;

	if (client_is_gone(context))
		return -CLIENT_GONE;
	if (atomic_load_explicit(&cq->keeps_core, memory_order_relaxed))
		return 0;
	/* Threads may lose each other's counts, which only puts the check off. */
	atomic_store_explicit(&cq->empty_polls, polls, memory_order_relaxed);
	if (polls % POLLS_PER_CHECK == 0)
		client_check_gone(context);
	sched_yield();
	return 0;
}

int client_cq_arm(struct client_cq *cq, bool solicited_only)
{
	if (client_is_gone(client_context_of(cq->verbs.context)))
		return -CLIENT_GONE;
	client_lock(&cq->lock);
	atomic_fetch_or(&cq->newest->shared->armed,
			solicited_only ? ABI_ARM_SOLICITED : ABI_ARM_ANY);
	/* The poll that follows must see every completion that missed this request. */
	atomic_thread_fence(memory_order_seq_cst);
	client_unlock(&cq->lock);
	return 0;
}
