/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's side of a completion queue. QPs on several workers may share one. */
#pragma once

#include "abi/queue.h"
#include "transport/core/context.h"
#include "transport/core/event.h"

struct cq_ring {
	struct abi_cq_ring *shared;
	uint32_t mask;
	_Atomic uint32_t reserved;
	_Atomic uint32_t consumed;	/* as last read from the client */
	_Atomic uint32_t solicited_end; /* the index after the last solicited or failed CQE */
};

struct cq {
	struct cq_ring *_Atomic ring; /* a resize frees the old ring after a grace period */
	_Atomic bool overrun;
	struct event_target channel; /* its sink is NULL without a completion channel */
	struct event_target events;
};

void cq_ring_init(struct cq_ring *ring, struct abi_cq_ring *shared, uint32_t depth);

/*
 * Publishes a CQE, with its inline data if `deliver_to` is set. Returns false if the CQ has
 * overrun, now or earlier. The first overrun raises IBV_EVENT_CQ_ERR.
 */
bool cq_push(struct cq *cq, struct transport *transport, const struct abi_cqe *completion,
	     bool solicited);

/* After a resize and a grace period, arms the new ring if the old one was armed. */
void cq_inherit_arming(const struct cq *cq, const struct cq_ring *old);

/*
 * Sends a round's completion events, with one barrier. They go in the order of their CQEs, since a
 * program whose CQs share a channel may take the first event to be that of the first CQE.
 */
void transport_notify(struct transport *transport);
