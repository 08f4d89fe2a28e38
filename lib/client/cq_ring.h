/* SPDX-License-Identifier: BSD-3-Clause */
/* A CQ's ring in shared memory. All of this needs the CQ's lock. */
#pragma once

#include "client/qp_state.h"

/* The cookie of a completion that was purged and is to be skipped. */
#define COOKIE_PURGED 0

/* A resize adds a newer ring. The older one stays until its CQEs have been polled. */
struct client_cq_ring {
	struct abi_cq_ring *shared;
	uint32_t mask;
	uint32_t consumed;
	struct shm_block *block;
	struct client_cq_ring *newer;
};

static inline struct abi_cqe *cq_ring_slot(const struct client_cq_ring *ring, uint32_t index)
{
	return &ring->shared->slots[index & ring->mask];
}

/* Returns NULL unless the completion at `index` is ready. */
static inline struct abi_cqe *cq_ring_ready(const struct client_cq_ring *ring, uint32_t index)
{
	struct abi_cqe *slot = cq_ring_slot(ring, index);

	return atomic_load_explicit(&slot->stamp, memory_order_acquire) == index + 1 ? slot : NULL;
}

/* Hands the slots before `consumed` back to the engine. */
static inline void cq_ring_release(struct client_cq_ring *ring, uint32_t consumed)
{
	ring->consumed = consumed;
	atomic_store_explicit(&ring->shared->consumed, consumed, memory_order_release);
}

/* Copies a small receive to its buffer, or fails it if that has gone. See watch_begin_copy(). */
static inline void cq_ring_deliver(struct client_context *context, struct abi_cqe *cqe)
{
	if (context->watch.with_holes && watch_forbids_copy(&context->watch, cqe))
		cqe->status = IBV_WC_LOC_PROT_ERR;
	else
		memcpy((void *)(uintptr_t)cqe->deliver_to, cqe->data, cqe->byte_len);
}

static inline struct client_qp *cq_ring_owner(const struct abi_cqe *cqe)
{
	return (struct client_qp *)(uintptr_t)cqe->cookie;
}

static inline void cq_ring_complete_recv(const struct abi_cqe *cqe)
{
	if ((cqe->opcode & IBV_WC_RECV) && cqe->cookie != COOKIE_PURGED)
		outstanding_remove(cq_ring_owner(cqe)->outstanding, cqe->tag);
}
