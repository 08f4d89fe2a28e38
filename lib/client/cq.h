/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. */
#pragma once

#include "client/device/event_source.h"
#include "client/queue/lock.h"

/* The memory that the engine fills, or filled before a resize. */
struct client_cq_ring {
	struct abi_cq_ring *shared;
	uint32_t mask;
	uint32_t consumed;
	struct shm_block *block;
	struct client_cq_ring *newer;
};

/* What a completion tells beyond struct ibv_wc. */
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
	_Atomic uint32_t users;
	LIST_HEAD(, client_qp) senders, receivers; /* under the context's lock */
	struct client_event_source source;
	LIST_ENTRY(client_cq) link;
};

static inline struct client_cq *client_cq_of(struct ibv_cq *verbs)
{
	return (struct client_cq *)verbs;
}

/*
 * `channel` may be NULL. The struct is `size` bytes long, at least sizeof(struct client_cq), and
 * the rest of it is the caller's, zeroed.
 */
int client_cq_create(struct client_context *context, uint32_t depth, struct client_channel *channel,
		     size_t size, struct client_cq **cq);

/* Fails with -EINVAL if it would shrink below the completions that wait, or that sends will bring.
 */
int client_cq_resize(struct client_cq *cq, uint32_t depth);

/* Fails with -EBUSY while a QP uses it. */
int client_cq_destroy(struct client_cq *cq);

/* Takes up to `count` completions and returns how many. `extra` is NULL or as long as `wc`. */
int client_cq_take(struct client_cq *cq, int count, struct ibv_wc *wc,
		   struct client_wc_extra *extra);

/*
 * To be called when there were none to take: gives up the core, which the engine may be waiting
 * for. Returns 0, or -CLIENT_GONE if the engine has gone.
 */
int client_cq_idle(struct client_cq *cq);

/* Both together: returns how many completions it took, or -CLIENT_GONE in a forked child. */
static inline int client_cq_poll(struct client_cq *cq, int count, struct ibv_wc *wc)
{
	const int taken = client_cq_take(cq, count, wc, NULL);

	if (taken || client_cq_idle(cq) == 0)
		return taken;
	return client_is_inherited(client_context_of(cq->verbs.context))
		       ? -CLIENT_GONE
		       : client_cq_take(cq, count, wc, NULL);
}

/* Asks for one event on the channel, at the next completion. */
int client_cq_arm(struct client_cq *cq, bool solicited_only);

/* Drops the waiting completions that carry `cookie`. The engine must have stopped making them. */
void client_cq_purge(struct client_cq *cq, uint64_t cookie);

/* Once the engine has gone: makes every completion that it finished count, and no other. */
void client_cq_recover(struct client_cq *cq);

/* Copies out every small receive that waits in a CQ of the context; the completions stay. */
void client_deliver_pending(struct client_context *context);
