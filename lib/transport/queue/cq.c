/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/queue/cq.h"

void cq_ring_init(struct cq_ring *ring, struct abi_cq_ring *shared, uint32_t depth)
{
	*ring = (struct cq_ring){.shared = shared, .mask = abi_slot_count(depth) - 1};
}

/* The client's index is read only when the last reading leaves no room. */
static bool slot_is_free(struct cq_ring *ring, uint32_t index)
{
	uint32_t consumed = atomic_load_explicit(&ring->consumed, memory_order_acquire);

	if (likely(index - consumed <= ring->mask))
		return true;
	consumed = atomic_load_explicit(&ring->shared->consumed, memory_order_acquire);
	atomic_store_explicit(&ring->consumed, consumed, memory_order_release);
	return index - consumed <= ring->mask;
}

/* Returns true if the ring was armed for such a CQE, and so is owed an event. */
static bool disarm(const struct cq_ring *ring, bool solicited)
{
	const uint32_t armed = atomic_load(&ring->shared->armed);

	return armed && (solicited || (armed & ABI_ARM_ANY)) &&
	       atomic_exchange(&ring->shared->armed, 0);
}

static bool is_unpolled(const struct cq_ring *ring, uint32_t end)
{
	return (int32_t)(end - atomic_load(&ring->shared->consumed)) > 0;
}

/* For a client that armed while a CQE was being added, and whose poll has missed it. */
static void notify_if_missed(const struct cq *cq, const struct cq_ring *ring)
{
	if (atomic_load(&ring->shared->armed) && is_unpolled(ring, ring->reserved) &&
	    disarm(ring, is_unpolled(ring, ring->solicited_end)))
		event_post(&cq->channel, 0);
}

/* The round's notice for a CQ with a completion channel. */
static struct cq_notice *notice_for(struct transport *transport, const struct cq *cq,
				    const struct cq_ring *ring)
{
	for (uint32_t i = 0; i < transport->notice_count; i++) {
		if (transport->notices[i].ring == ring)
			return &transport->notices[i];
	}
	if (transport->notice_count == CQ_NOTICES)
		transport_notify(transport);
	transport->notices[transport->notice_count] = (struct cq_notice){.cq = cq, .ring = ring};
	return &transport->notices[transport->notice_count++];
}

bool cq_push(struct cq *cq, struct transport *transport, const struct abi_cqe *completion,
	     bool solicited)
{
	struct cq_ring *ring = atomic_load_explicit(&cq->ring, memory_order_acquire);
	const uint32_t index = atomic_fetch_add_explicit(&ring->reserved, 1, memory_order_relaxed);
	struct abi_cqe *slot = &ring->shared->slots[index & ring->mask];

	if (unlikely(atomic_load_explicit(&cq->overrun, memory_order_relaxed) ||
		     !slot_is_free(ring, index))) {
		transport_count(transport, COUNTER_cq_overruns);
		if (!atomic_exchange(&cq->overrun, true))
			event_post(&cq->events, IBV_EVENT_CQ_ERR);
		return false;
	}

	/* The arming is spent before the CQE shows, so that polling it can't cancel the event. */
	if (cq->channel.sink) {
		solicited |= completion->status != IBV_WC_SUCCESS;
		notice_for(transport, cq, ring)->events += disarm(ring, solicited);
		if (solicited)
			atomic_store_explicit(&ring->solicited_end, index + 1,
					      memory_order_relaxed);
	}

	if (completion->deliver_to)
		memcpy(slot->data, completion->data, sizeof(slot->data));
	memcpy(slot, completion, offsetof(struct abi_cqe, stamp));
	atomic_store_explicit(&slot->stamp, index + 1, memory_order_release);
	transport->completions++;
	return true;
}

void cq_inherit_arming(const struct cq *cq, const struct cq_ring *old)
{
	const struct cq_ring *ring = cq->ring;

	atomic_fetch_or(&ring->shared->armed, atomic_exchange(&old->shared->armed, 0));
	notify_if_missed(cq, ring);
}

void transport_notify(struct transport *transport)
{
	if (!transport->notice_count)
		return;
	/* The client arms, then polls; we publish, then look at the arming. One sees the other. */
	atomic_thread_fence(memory_order_seq_cst);
	for (uint32_t i = 0; i < transport->notice_count; i++) {
		const struct cq_notice *notice = &transport->notices[i];

		for (uint32_t left = notice->events; left; left--)
			event_post(&notice->cq->channel, 0);
		if (!notice->events)
			notify_if_missed(notice->cq, notice->ring);
	}
	transport->notice_count = 0;
}
