/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/queue/send_queue.h"

void send_queue_init(struct send_queue *queue, struct abi_work_queue *shared,
		     const struct ibv_qp_cap *cap)
{
	*queue = (struct send_queue){
		.shared = shared,
		.mask = abi_slot_count(cap->max_send_wr) - 1,
		.stride = abi_send_stride(cap->max_send_sge, cap->max_inline_data),
	};
}

bool send_queue_has_next(struct send_queue *queue, struct transport *transport)
{
	uint32_t produced;

	if (queue->next != queue->produced)
		return true;
	if (queue->parked)
		return false;

	produced = atomic_load_explicit(&queue->shared->produced, memory_order_acquire);
	if (produced == queue->next)
		produced = abi_work_queue_park(queue->shared);
	if (unlikely(produced - queue->next > queue->mask + 1 - (queue->next - queue->completed))) {
		transport_count(transport, COUNTER_corrupt_queues);
		produced = queue->next;
	}
	queue->produced = produced;
	queue->parked = produced == queue->next;
	return !queue->parked;
}

void send_queue_discard(struct send_queue *queue)
{
	queue->produced = atomic_load(&queue->shared->produced);
	queue->next = queue->produced;
	queue->completed = queue->produced;
	queue->parked = false;
}
