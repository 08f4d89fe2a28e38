/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/object.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

static const struct {
	const char *name;
	unsigned int limit; /* for a device */
} kinds[OBJECT_KINDS] = {
	[OBJECT_QP] = {"QP", LIMIT_QP},
	[OBJECT_SRQ] = {"SRQ", LIMIT_SRQ},
	[OBJECT_CQ] = {"CQ", LIMIT_CQ},
	[OBJECT_CHANNEL] = {"completion channel", LIMIT_CHANNELS},
	[OBJECT_AH] = {"address handle", LIMIT_AH},
	[OBJECT_MW] = {"memory window", LIMIT_MW},
	[OBJECT_MR] = {"memory region", LIMIT_MR},
	[OBJECT_PD] = {"protection domain", LIMIT_PD},
	[OBJECT_SEGMENT] = {"shared segment", LIMIT_SEGMENTS},
};

static int compare_handles(const void *a, const void *b)
{
	const uint32_t left = *(const uint32_t *)a;
	const uint32_t right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

static struct object *lookup(const struct client *client, uint32_t handle)
{
	struct object **node = tfind(&handle, &client->object_tree, compare_handles);

	return node ? *node : NULL;
}

/* ABI_RESOURCES for a kind of which a process gets a fixed share. */
static enum abi_resource resource_of(enum object_kind kind)
{
	if (kind == OBJECT_QP)
		return ABI_RESOURCE_QPS;
	return kind == OBJECT_MR ? ABI_RESOURCE_REGIONS : ABI_RESOURCES;
}

/* Past a limit it fails the request and returns false. */
static bool charge(struct request *req, enum object_kind kind)
{
	struct client *client = req->client;
	const unsigned int limit = kinds[kind].limit;

	if (client->device->object_counts[kind] >= limit)
		request_fail(req, ENOMEM, "no %s is left: the limit is %u", kinds[kind].name,
			     limit);
	else if (resource_of(kind) != ABI_RESOURCES)
		request_charge(req, resource_of(kind), 1);
	else if (client->usage->object_counts[kind] >= PROCESS_SHARE(limit))
		request_fail(req, ENOMEM, "no %s is left for this process: its limit is %u",
			     kinds[kind].name, PROCESS_SHARE(limit));
	if (req->reply.error)
		return false;
	client->device->object_counts[kind]++;
	client->usage->object_counts[kind]++;
	return true;
}

static void refund(struct client *client, enum object_kind kind)
{
	client->device->object_counts[kind]--;
	client->usage->object_counts[kind]--;
	if (resource_of(kind) != ABI_RESOURCES)
		client->usage->held[resource_of(kind)] -= 1;
}

static struct object *allocate(struct client *client, const struct object_class *class)
{
	const size_t size = RTE_ALIGN_CEIL(class->size, CACHE_LINE);
	struct object *object = aligned_alloc(CACHE_LINE, size);

	if (!object)
		return NULL;
	memset(object, 0, size);
	do
		object->handle = ++client->last_handle;
	while (!object->handle || lookup(client, object->handle));
	object->class = class;
	object->client = client;
	if (tsearch(object, &client->object_tree, compare_handles))
		return object;
	free(object);
	return NULL;
}

void *object_create(struct request *req, const struct object_class *class)
{
	struct client *client = req->client;
	const enum object_kind kind = class->kind;
	struct object *object;

	if (req->reply.error || !charge(req, kind))
		return NULL;
	object = allocate(client, class);
	if (!object) {
		refund(client, kind);
		request_fail(req, ENOMEM, "the daemon is out of memory");
		return NULL;
	}
	LIST_INSERT_HEAD(&client->objects[kind], object, link);
	req->reply.handle = object->handle;
	return object;
}

void object_discard(struct object *object)
{
	refund(object->client, object->class->kind);
	LIST_REMOVE(object, link);
	tdelete(object, &object->client->object_tree, compare_handles);
	free(object);
}

static void finish(struct object *object)
{
	if (object->class->destroy)
		object->class->destroy(object);
}

void object_destroy(struct object *object)
{
	finish(object);
	object_discard(object);
}

void *object_find(struct request *req, uint32_t handle, enum object_kind kind)
{
	struct object *object = lookup(req->client, handle);

	if (object && object->class->kind == kind)
		return object;
	request_fail(req, EINVAL, "there is no such %s", kinds[kind].name);
	return NULL;
}

struct event_target object_events(struct object *object, enum abi_event_pipe pipe,
				  const struct channel *channel)
{
	channel_source_init(&object->events[pipe], channel);
	return (struct event_target){&object->events[pipe].sink, object->handle};
}

struct object *object_hold(void *held)
{
	struct object *object = held;

	if (object)
		object->users++;
	return object;
}

void object_release(struct object *object)
{
	if (object)
		object->users--;
}

static void destroy_and_count_events(struct object *object, struct abi_reply *reply)
{
	finish(object);
	for (enum abi_event_pipe pipe = 0; pipe < ABI_EVENT_PIPES; pipe++)
		reply->events_posted[pipe] = object->events[pipe].posted;
	object_discard(object);
}

void object_cmd_destroy(struct request *req)
{
	struct object *object = lookup(req->client, req->cmd.handle);

	if (!object)
		request_fail(req, EINVAL, "there is no such object");
	else if (object->users || (object->class->is_busy && object->class->is_busy(object)))
		request_fail(req, EBUSY, "the %s is still in use", kinds[object->class->kind].name);
	else
		destroy_and_count_events(object, &req->reply);
}
