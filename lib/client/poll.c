/* SPDX-License-Identifier: BSD-3-Clause */
/* The hot path of a completion queue. */
#include <endian.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "abi/wait.h"
#include "client/flush.h"
#include "client/poll.h"
#include "client/queue/doorbell.h"

static void translate(const struct abi_cqe *completion, struct ibv_wc *wc)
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

/* Takes the requests that are left to be as long as the one that has completed. */
static void note_backlog(const struct client_qp *qp, const struct abi_cqe *completion)
{
	struct client_cq *cq = client_cq_of(qp->verbs.send_cq);
	const uint64_t left =
		atomic_load_explicit(&qp->send.shared->produced, memory_order_relaxed) -
		completion->send_index;

	if (left < WAIT_BACKLOG_REQUESTS)
		atomic_store_explicit(&cq->awaited, NULL, memory_order_relaxed);
	atomic_store_explicit(&cq->backlog, left * completion->byte_len, memory_order_relaxed);
}

/* Gives the program back what the completion frees: a receive's tag, or send slots. */
static void hand_back(struct client_cq_ring *ring, uint32_t index, const struct abi_cqe *completion)
{
	struct client_qp *qp = cq_ring_owner(completion);
	const uint32_t send_index = completion->send_index;

	if (completion->opcode & IBV_WC_RECV) {
		cq_ring_complete_recv(completion);
		return;
	}
	note_backlog(qp, completion);
	/* The CQ's slot goes first: another thread may post at once, and needs one to complete. */
	cq_ring_release(ring, index + 1);
	atomic_store_explicit(&qp->send_retired, send_index, memory_order_release);
}

static int take_oldest(struct client_cq *cq, int taken, int count, struct ibv_wc *wc,
		       struct client_wc_extra *extra)
{
	struct client_context *context = client_context_of(cq->verbs.context);
	struct client_cq_ring *ring = cq->oldest;
	struct watch_copier *copier = NULL;
	struct abi_cqe *completion;
	uint32_t index = ring->consumed;

	for (; taken < count && (completion = cq_ring_ready(ring, index)); index++) {
		if (completion->cookie == COOKIE_PURGED)
			continue;
		if (completion->deliver_to) {
			if (!copier)
				copier = watch_begin_copy(&context->watch, cq->verbs.handle);
			cq_ring_deliver(context, completion);
		}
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
	if (copier)
		watch_end_copy(copier);
	if (index != ring->consumed)
		cq_ring_release(ring, index);
	return taken;
}

static int take(struct client_cq *cq, int count, struct ibv_wc *wc, struct client_wc_extra *extra)
{
	int taken = 0;

	client_lock(&cq->lock);
	for (;;) {
		taken = take_oldest(cq, taken, count, wc, extra);
		if (!cq->oldest->newer || taken >= count)
			break;
		cq_ring_retire(cq);
	}
	client_unlock(&cq->lock);
	return taken;
}

static int take_without_engine(struct client_cq *cq, int count, struct ibv_wc *wc,
			       struct client_wc_extra *extra)
{
	struct client_context *context = client_context_of(cq->verbs.context);
	int taken;

	if (client_is_inherited(context))
		return 0;
	client_flush_begin(context);
	taken = take(cq, count, wc, extra);
	return taken +
	       client_flush_take(cq, count - taken, wc + taken, extra ? extra + taken : NULL);
}

int client_cq_take(struct client_cq *cq, int count, struct ibv_wc *wc,
		   struct client_wc_extra *extra)
{
	struct client_context *context = client_context_of(cq->verbs.context);
	enum abi_assistance assistance;
	int taken;

	if (client_is_gone(context))
		return take_without_engine(cq, count, wc, extra);
	taken = take(cq, count, wc, extra);
	if (taken || !context->assist || client_cq_awaits_event(cq))
		return taken;
	assistance = context->assist(ABI_OCCASION_POLL);
	atomic_store_explicit(&cq->keeps_core, assistance == ABI_ASSIST_BUSY, memory_order_relaxed);
	return take(cq, count, wc, extra);
}

/* Once for each post, at the most. */
static bool lend_cpu(struct client_context *context, struct client_cq *cq)
{
	struct client_worker *awaited = atomic_load_explicit(&cq->awaited, memory_order_relaxed);
	struct client_worker *worker =
		awaited ? awaited : atomic_load_explicit(&context->last_rung, memory_order_relaxed);

	if (!worker)
		return false;
	atomic_store_explicit(&cq->awaited, NULL, memory_order_relaxed);
	atomic_store_explicit(&context->last_rung, NULL, memory_order_relaxed);
	return client_lend_cpu(worker, awaited);
}

/*
 * A yield passes the CPU only within the program's scheduling group, which a daemon seldom is in,
 * so a backlog calls for a nap. Each uses some of it up, so that a stalled queue is soon polled
 * again.
 */
static void give_way(struct client_cq *cq)
{
	struct client_context *context = client_context_of(cq->verbs.context);
	const uint64_t backlog = atomic_load_explicit(&cq->backlog, memory_order_relaxed);

	if (backlog < WAIT_BACKLOG_BYTES || context->assist) {
		if (!lend_cpu(context, cq))
			sched_yield();
		return;
	}
	atomic_store_explicit(&cq->backlog, backlog - backlog / 8, memory_order_relaxed);
	/* Reckoned at two bytes a nanosecond. nanosleep() would be a cancellation point. */
	syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = (long)wait_nap_ns(backlog / 2)}, NULL);
}

/* Looking for the engine takes a system call, so it is done once in each tick of the clock. */
int client_cq_idle(struct client_cq *cq)
{
	struct client_context *context = client_context_of(cq->verbs.context);
	struct timespec now;

	if (client_is_inherited(context))
		return -CLIENT_GONE;
	if (client_cq_awaits_event(cq))
		atomic_fetch_sub_explicit(&cq->polls_before_spin, 1, memory_order_relaxed);
	if (client_cq_awaits_event(cq) ||
	    atomic_load_explicit(&cq->keeps_core, memory_order_relaxed))
		return client_is_gone(context) ? -CLIENT_GONE : 0;
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	if (now.tv_sec + now.tv_nsec !=
	    atomic_load_explicit(&cq->checked_at, memory_order_relaxed)) {
		atomic_store_explicit(&cq->checked_at, now.tv_sec + now.tv_nsec,
				      memory_order_relaxed);
		client_check_gone(context);
	}
	give_way(cq);
	return client_is_gone(context) ? -CLIENT_GONE : 0;
}

int client_cq_arm(struct client_cq *cq, bool solicited_only)
{
	if (client_is_inherited(client_context_of(cq->verbs.context)))
		return -CLIENT_GONE;
	client_lock(&cq->lock);
	if (!atomic_fetch_or(&cq->newest->shared->armed,
			     solicited_only ? ABI_ARM_SOLICITED : ABI_ARM_ANY))
		atomic_store_explicit(&cq->polls_before_spin, WAIT_ARMED_POLLS,
				      memory_order_relaxed);
	/* The poll that follows must see every completion that missed this request. */
	atomic_thread_fence(memory_order_seq_cst);
	client_unlock(&cq->lock);
	return 0;
}
