/* SPDX-License-Identifier: BSD-3-Clause */
/* What all of a client's verbs objects have: a handle, a quota, and references to others. */
#pragma once

#include "control/client.h"

struct object_class {
	enum object_kind kind;
	size_t size; /* of the structure that starts with the struct object */
	/* Optional: true if the client must not destroy it, though no other object uses it. */
	bool (*is_busy)(const void *object);
	/* Optional: releases what the object holds beyond its struct object. */
	void (*destroy)(void *object);
};

/* The objects that one object refers to, as a QP does to its CQs. Entries may be NULL. */
struct object_uses {
	void *list[5];
};

struct object {
	uint32_t handle; /* first, as the key of the client's tree */
	uint32_t users;
	struct object_uses uses;
	uint64_t bytes; /* that count against its process's quota */
	const struct object_class *class;
	struct client *client;
	LIST_ENTRY(object) link;
	struct channel_source events[ABI_EVENT_PIPES];
};

/*
 * Makes a zeroed object and puts its handle in the reply. Past a limit it fails the request and
 * returns NULL. It also returns NULL if the request has failed already.
 */
void *object_create(struct request *req, const struct object_class *class);

/* Frees an object whose creation failed part-way, without calling its class's `destroy`. */
void object_discard(struct object *object);

/* Unless `reply` is NULL, puts in it how many events the object has posted. */
void object_destroy(struct object *object, struct abi_reply *reply);

/* Fails the request and returns NULL unless the client has such an object. */
void *object_find(struct request *req, uint32_t handle, enum object_kind kind);

/* Where the transport is to post the object's events of one kind. */
struct event_target object_events(struct object *object, enum abi_event_pipe pipe,
				  const struct channel *channel);

/* Replaces the object's references. The client can't destroy an object that another uses. */
void object_set_uses(struct object *object, struct object_uses uses);

/* Sets the size of a segment or MR. Past the quota, fails the request and returns false. */
bool object_set_bytes(struct request *req, struct object *object, uint64_t bytes);

void object_cmd_destroy(struct request *req);
