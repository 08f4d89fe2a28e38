/* SPDX-License-Identifier: BSD-3-Clause */
/* The posting side of a send queue, a receive queue or a shared receive queue. */
#pragma once

#include "client/device/context.h"
#include "client/queue/lock.h"
#include "client/queue/outstanding.h"

struct client_work_queue {
	struct client_lock lock;
	atomic_bool accepting; /* the QP's state allows posting */
	bool is_srq;
	uint32_t produced; /* entries written, published or not */
	uint32_t published;
	uint32_t freed; /* as last seen: the index up to which slots are free again */
	uint32_t depth; /* a power of two, or 0 for a queue that is absent */
	uint32_t stride;
	uint32_t max_sge;
	struct abi_work_queue *shared;
	struct shm_block *block;
	struct outstanding outstanding; /* of a queue of receive requests */
};

/* Gives the queue room for at least `depth` entries. */
int client_work_queue_init(struct client_work_queue *queue, struct client_context *context,
			   uint32_t depth, uint32_t max_sge, uint32_t stride);

/* The same, for receive requests. */
int client_work_queue_init_recv(struct client_work_queue *queue, struct client_context *context,
				uint32_t depth, uint32_t max_sge);

/* Also for a zeroed queue, and after a failure of the two above. */
void client_work_queue_fini(struct client_work_queue *queue, struct client_context *context);

static inline void *client_work_queue_slot(const struct client_work_queue *queue, uint32_t index)
{
	return queue->shared->slots + (size_t)(index & (queue->depth - 1)) * queue->stride;
}

/* Looks at `freed`, which another core writes, only when the queue seems full. */
static inline bool client_work_queue_full(struct client_work_queue *queue, _Atomic uint32_t *freed)
{
	if (queue->produced - queue->freed < queue->depth)
		return false;
	queue->freed = atomic_load_explicit(freed, memory_order_acquire);
	return queue->produced - queue->freed >= queue->depth;
}

/* Publishes the new WQEs, and unlocks. Returns true if the caller must ring the doorbell. */
static inline bool client_work_queue_commit(struct client_work_queue *queue)
{
	const bool ring = queue->published != queue->produced &&
			  abi_work_queue_publish(queue->shared, queue->produced);

	queue->published = queue->produced;
	client_unlock(&queue->lock);
	return ring;
}

/*
 * Posts a list of receive requests up to the first that fails, which `bad` then points to.
 * `ring` tells whether the caller must ring, even after a failure.
 */
int client_work_queue_post_recv(struct client_work_queue *queue, struct client_context *context,
				struct ibv_recv_wr *wr, struct ibv_recv_wr **bad, bool *ring);
