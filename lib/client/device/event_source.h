/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How an event finds its CQ, QP or SRQ. The engine writes the handle of the object to a pipe: that
 * of a completion channel, or that of the asynchronous events. Destroying an object drops its
 * unread events: see event_pipe.h.
 */
#pragma once

#include "client/device/context.h"

/* Embedded in each CQ, QP and SRQ. */
struct client_event_source {
	struct client_context *context;
	uint32_t handle;
	int unacknowledged;
	void *object;
	struct event_pipe_user pipes[ABI_EVENT_PIPES];
};

/* Sends the request that creates `object`, and makes it known to events. */
int client_source_create(struct client_context *context, struct client_event_source *source,
			 void *object, struct abi_request *request, struct abi_reply *reply);

/*
 * Destroys the object in the engine, then waits until each event it gave has been acknowledged.
 * `handle` is from its verbs struct: if the program has overwritten that, the result is -ENOENT.
 */
int client_source_destroy(struct client_context *context, struct client_event_source *source,
			  uint32_t handle);

/* Reads the next event. `object` is NULL for one of the port or the device, or else claimed. */
int client_source_next_event(struct client_context *context, struct event_pipe *pipe,
			     uint32_t *type, void **object);

/* Returns the object, or NULL. It can't be destroyed before the ack. Needs the context's lock. */
void *client_source_claim(struct client_context *context, uint32_t handle);
void client_source_ack(struct client_event_source *source, int count);
