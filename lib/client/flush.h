/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Once the engine has gone, the library flushes every WQE that has no completion. It makes each
 * flush error when it is polled, behind the engine's last CQEs, so that no CQ overruns.
 */
#pragma once

#include "client/cq.h"

/* Repairs the CQs that the engine left half written. Call it first; later calls do nothing. */
void client_flush_begin(struct client_context *context);

/* As client_cq_take(), for a CQ that holds no more of the engine's completions. */
int client_flush_take(struct client_cq *cq, int count, struct ibv_wc *wc,
		      struct client_wc_extra *extra);

/* Disarms and claims a CQ of the channel that has something to poll. NULL if there is none. */
struct client_cq *client_flush_event(struct client_channel *channel);
