/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Completion channels and asynchronous events. Both are pipes from the engine that name an object
 * by its handle. An object's events go with it: see client/device/event_pipe.h.
 */
#pragma once

#include "client/device/context.h"

/* The part of a CQ, QP or SRQ that its events lead to. */
struct client_event_source {
	uint32_t handle;
	int unacknowledged;
	void *object;
	struct event_pipe_user pipes[ABI_EVENT_PIPES];
};

struct client_channel {
	struct ibv_comp_channel verbs; /* `refcnt` counts its CQs, under the context's lock */
	uint32_t handle;
	struct event_pipe pipe;
};

static inline struct client_channel *client_channel_of(struct ibv_comp_channel *verbs)
{
	return (struct client_channel *)verbs;
}

/* Sends the request that creates `object`, and makes it known to events. */
int client_source_create(struct client_context *context, struct client_event_source *source,
			 void *object, struct abi_request *request, struct abi_reply *reply);

/* Destroys the object in the engine, then waits until each event it gave has been acknowledged. */
int client_source_destroy(struct client_context *context, struct client_event_source *source);

int client_channel_create(struct client_context *context, struct client_channel **channel);
int client_channel_destroy(struct client_channel *channel);

/* These block unless the descriptor has O_NONBLOCK, and can fail with -EAGAIN and -EINTR. */
int client_get_cq_event(struct client_channel *channel, struct client_cq **cq);
int client_get_async_event(struct client_context *context, struct ibv_async_event *event);

void client_ack_cq_events(struct client_cq *cq, unsigned int count);
void client_ack_async_event(const struct ibv_async_event *event);
