/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/queue/recv_queue.h"

void recv_queue_init(struct recv_queue *queue, struct abi_work_queue *shared,
		     const struct key_scope *scope, uint32_t depth, uint32_t max_sge)
{
	*queue = (struct recv_queue){
		.ring = &queue->first,
		.first = recv_ring_of(shared, depth, max_sge),
		.scope = *scope,
	};
}

void recv_queue_inherit(const struct recv_queue *queue, const struct recv_ring *old)
{
	atomic_fetch_add(&queue->ring->shared->consumed, atomic_load(&old->shared->consumed));
}

static uint32_t posted_after(const struct recv_ring *ring, uint32_t index)
{
	return atomic_load_explicit(&ring->shared->produced, memory_order_acquire) - index;
}

uint32_t recv_queue_available(const struct recv_queue *queue)
{
	const struct recv_ring *ring = queue->ring;

	return RTE_MIN(posted_after(ring, atomic_load(&queue->taken)), ring->mask + 1);
}

static void copy_wqe(const struct recv_ring *ring, uint32_t index, struct recv_wqe *wqe)
{
	const uint8_t *slot = ring->shared->slots + (size_t)(index & ring->mask) * ring->stride;
	const volatile struct abi_recv_wqe *head = (const void *)slot;
	const uint32_t num_sge = head->num_sge;

	wqe->wr_id = head->wr_id;
	wqe->tag = head->tag;
	wqe->num_sge = RTE_MIN(num_sge, (uint32_t)ring->max_sge);
	memcpy(wqe->sges, slot + sizeof(*head), wqe->num_sge * sizeof(wqe->sges[0]));
}

static void check_limit(struct recv_queue *queue, uint32_t left)
{
	if (left < atomic_load_explicit(&queue->limit, memory_order_relaxed) &&
	    atomic_exchange(&queue->limit, 0))
		event_post(&queue->events, IBV_EVENT_SRQ_LIMIT_REACHED);
}

/* The copy comes before the claim, because a claimed slot may be reused at once. */
bool recv_queue_take(struct recv_queue *queue, struct transport *transport, struct recv_wqe *wqe)
{
	const struct recv_ring *ring = atomic_load_explicit(&queue->ring, memory_order_acquire);
	uint32_t index;
	uint32_t posted;

	do {
		index = atomic_load_explicit(&queue->taken, memory_order_acquire);
		posted = posted_after(ring, index);
		if (posted == 0)
			return false;
		if (unlikely(posted > ring->mask + 1) && index == atomic_load(&queue->taken)) {
			transport_count(transport, COUNTER_corrupt_queues);
			return false;
		}
		copy_wqe(ring, index, wqe);
	} while (!atomic_compare_exchange_weak(&queue->taken, &index, index + 1));

	atomic_fetch_add_explicit(&ring->shared->consumed, 1, memory_order_release);
	check_limit(queue, posted - 1);
	return true;
}

void recv_queue_discard(struct recv_queue *queue)
{
	const uint32_t produced = atomic_load(&queue->first.shared->produced);

	atomic_store(&queue->taken, produced);
	atomic_store(&queue->first.shared->consumed, produced);
}
