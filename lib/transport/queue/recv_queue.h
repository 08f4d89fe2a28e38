/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's side of a QP's receive queue, or of an SRQ, which several workers may share. */
#pragma once

#include "transport/core/context.h"
#include "transport/core/event.h"

struct recv_queue {
	struct abi_work_queue *shared;
	const struct domain *domain; /* of the keys in its WQEs */
	uint32_t mask;
	uint32_t stride;
	uint32_t max_sge;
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
		     const struct domain *domain, uint32_t depth, uint32_t max_sge);

/* How many WQEs are posted. */
uint32_t recv_queue_available(const struct recv_queue *queue);

/* Fetches the next WQE. Returns false if none is posted. */
bool recv_queue_take(struct recv_queue *queue, struct transport *transport, struct recv_wqe *wqe);

/* Drops what is posted. Not for an SRQ. */
void recv_queue_discard(struct recv_queue *queue);
