/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's side of a send queue's ring. */
#pragma once

#include "transport/core/context.h"

struct send_queue {
	struct abi_work_queue *shared;
	uint32_t mask;
	uint32_t stride;
	uint32_t produced;  /* as last read from the client */
	uint32_t next;	    /* the WQE being segmented, or the next to be */
	uint32_t completed; /* the oldest WQE that is outstanding */
	bool parked;	    /* the ring was empty, so the client rings the doorbell when it posts */
};

void send_queue_init(struct send_queue *queue, struct abi_work_queue *shared,
		     const struct ibv_qp_cap *cap);

/* True if there is a WQE at `next`. If not, the queue is parked. */
bool send_queue_has_next(struct send_queue *queue, struct transport *transport);

/* Drops what is posted. */
void send_queue_discard(struct send_queue *queue);

/* Copies the fixed part of a WQE. Returns where its SGEs or its inline data are. */
static inline const uint8_t *send_queue_read(const struct send_queue *queue, uint32_t index,
					     struct abi_send_wqe *head)
{
	const uint8_t *slot = queue->shared->slots + (size_t)(index & queue->mask) * queue->stride;

	memcpy(head, slot, sizeof(*head));
	/* From here on the compiler must not go back to the slot for a field. */
	rte_compiler_barrier();
	return slot + sizeof(*head);
}
