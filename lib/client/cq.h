/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. */
#pragma once

#include "client/cq_ring.h"

struct client_channel {
	struct ibv_comp_channel verbs; /* `refcnt` counts its CQs, under the context's lock */
	uint32_t handle;
	struct event_pipe pipe;
};

static inline struct client_channel *client_channel_of(struct ibv_comp_channel *verbs)
{
	return (struct client_channel *)verbs;
}

/* The fields of a CQE that struct ibv_wc has no room for. */
struct client_wc_extra {
	uint64_t timestamp; /* CLOCK_MONOTONIC in nanoseconds */
	struct client_qp *qp;
	uint32_t send_index; /* of a send request: the index after its slot */
	uint16_t vlan_tci;
};

struct client_cq {
	union {
		struct ibv_cq verbs;
		struct ibv_cq_ex extended;
	};
	struct client_lock lock;
	struct client_cq_ring *oldest;
	struct client_cq_ring *newest;
	_Atomic long checked_at; /* when an empty poll last looked for the engine */
	atomic_bool keeps_core;	 /* the last empty poll ran an engine that has work */
	_Atomic uint64_t
		backlog; /* about how many bytes were left to send at the last completion */
	_Atomic int32_t polls_before_spin; /* empty ones, counted down from its arming */
	struct client_worker
		*_Atomic awaited; /* has many requests to send before a signalled one */
	_Atomic uint32_t users;
	LIST_HEAD(, client_qp) senders, receivers; /* under the context's lock */
	struct client_event_source source;
	LIST_ENTRY(client_cq) link;
};

static inline struct client_cq *client_cq_of(struct ibv_cq *verbs)
{
	return (struct client_cq *)verbs;
}

/* True if the program is taken to wait for this CQ's event, and not to spin on it. */
static inline bool client_cq_awaits_event(const struct client_cq *cq)
{
	return atomic_load_explicit(&cq->polls_before_spin, memory_order_relaxed) > 0;
}

/*
 * `channel` may be NULL. The struct is `size` bytes long, at least sizeof(struct client_cq), and
 * the rest of it is the caller's, zeroed.
 */
int client_cq_create(struct client_context *context, uint32_t depth, struct client_channel *channel,
		     size_t size, struct client_cq **cq);

/* Fails with -EINVAL below the number of CQEs that wait, or that posted sends will bring. */
int client_cq_resize(struct client_cq *cq, uint32_t depth);

/* Fails with -EBUSY while a QP uses it. */
int client_cq_destroy(struct client_cq *cq);

/* Frees the oldest ring. Needs the CQ's lock. */
void cq_ring_retire(struct client_cq *cq);

/* Drops the waiting completions that carry `cookie`. The engine must have stopped making them. */
void client_cq_purge(struct client_cq *cq, uint64_t cookie);

/* Once the engine has gone: keeps the CQEs that it finished, and drops the half-written ones. */
void client_cq_recover(struct client_cq *cq);

/* Copies out every small receive that waits in a CQ of the context; the completions stay. */
void client_deliver_pending(struct client_context *context);
