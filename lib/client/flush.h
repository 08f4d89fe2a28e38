/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Standing in for an engine that has gone: every request that has no completion gets a flushed
 * one. They are made as they are polled, behind what the engine left, so no CQ overruns.
 */
#pragma once

#include "client/cq.h"

/* Puts in order what the engine left half done. Must come first; only the first call counts. */
void client_flush_begin(struct client_context *context);

/* As client_cq_take(), for a CQ that holds no more of the engine's completions. */
int client_flush_take(struct client_cq *cq, int count, struct ibv_wc *wc,
		      struct client_wc_extra *extra);

/* Disarms and claims a CQ of the channel that has something to poll. NULL if there is none. */
struct client_cq *client_flush_event(struct client_channel *channel);
