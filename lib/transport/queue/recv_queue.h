/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's side of a QP's receive queue, or of an SRQ, which several workers may share. */
#pragma once

#include "transport/core/context.h"
#include "transport/core/event.h"

struct recv_ring {
	struct abi_work_queue *shared;
	uint32_t mask;
	uint16_t stride;
	uint16_t max_sge;
};

struct recv_queue {
	const struct recv_ring *_Atomic ring; /* `first`, until an SRQ is resized */
	struct recv_ring first;
	struct key_scope scope; /* of the keys in its WQEs */
	_Atomic uint32_t taken;
	_Atomic uint32_t limit;	    /* of an armed SRQ, else 0 */
	struct event_target events; /* of an SRQ */
};

/* The engine's copy of a receive WQE. */
struct recv_wqe {
	uint64_t wr_id;
	uint32_t num_sge;
	uint32_t tag;
	struct ibv_sge sges[LIMIT_SGE];
};

void recv_queue_init(struct recv_queue *queue, struct abi_work_queue *shared,
		     const struct key_scope *scope, uint32_t depth, uint32_t max_sge);

static inline struct recv_ring recv_ring_of(struct abi_work_queue *shared, uint32_t depth,
					    uint32_t max_sge)
{
	return (struct recv_ring){shared, abi_slot_count(depth) - 1,
				  (uint16_t)abi_recv_stride(max_sge), (uint16_t)max_sge};
}

/*
 * To resize an SRQ, point `ring` at one that holds the same WQEs at the same indices, so that a
 * worker may take them from either. After a grace period this carries the old ring's count over.
 */
void recv_queue_inherit(const struct recv_queue *queue, const struct recv_ring *old);

/* How many WQEs are posted. */
uint32_t recv_queue_available(const struct recv_queue *queue);

/* Fetches the next WQE. Returns false if none is posted. */
bool recv_queue_take(struct recv_queue *queue, struct transport *transport, struct recv_wqe *wqe);

/* Drops what is posted. Not for an SRQ. */
void recv_queue_discard(struct recv_queue *queue);
