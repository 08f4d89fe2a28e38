/* SPDX-License-Identifier: BSD-3-Clause */
/* Polling and arming a completion queue. */
#pragma once

#include "client/cq.h"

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
