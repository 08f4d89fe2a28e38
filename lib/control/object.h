/* SPDX-License-Identifier: BSD-3-Clause */
/* What a client creates: handles, limits, and which objects hold others in use. */
#pragma once

#include "control/client.h"

struct object_class {
	enum object_kind kind;
	size_t size; /* of the structure that starts with the struct object */
	/* Optional: true if something other than a user keeps the client from destroying it. */
	bool (*is_busy)(const void *object);
	/* Undoes all that its creation did, but for the memory. */
	void (*destroy)(void *object);
};

struct object {
	uint32_t handle; /* first, as the key of the client's tree */
	uint32_t users;
	const struct object_class *class;
	struct client *client;
	LIST_ENTRY(object) link;
	struct channel_source events[ABI_EVENT_PIPES];
};

/*
 * Makes a zeroed object and puts its handle in the reply. Past a limit it fails the request and
 * returns NULL. Check everything else first: only object_discard() undoes this.
 */
void *object_create(struct request *req, const struct object_class *class);

/* For an object whose creation failed part-way. */
void object_discard(struct object *object);

void object_destroy(struct object *object);

/* Fails the request and returns NULL unless the client has such an object. */
void *object_find(struct request *req, uint32_t handle, enum object_kind kind);

/* Where the transport is to post the object's events of one kind. */
struct event_target object_events(struct object *object, enum abi_event_pipe pipe,
				  const struct channel *channel);

/* Both accept NULL. */
struct object *object_hold(void *object);
void object_release(struct object *object);

void object_cmd_destroy(struct request *req);
