/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/object.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

static const struct {
	const char *name;
	unsigned int limit; /* for a device */
} kinds[OBJECT_KINDS] = {
	[OBJECT_QP] = {"QP", LIMIT_QP},
	[OBJECT_SRQ] = {"SRQ", LIMIT_SRQ},
	[OBJECT_XRCD] = {"XRC domain", LIMIT_XRCD},
	[OBJECT_CQ] = {"CQ", LIMIT_CQ},
	[OBJECT_CHANNEL] = {"completion channel", LIMIT_CHANNELS},
	[OBJECT_AH] = {"address handle", LIMIT_AH},
	[OBJECT_MW] = {"memory window", LIMIT_MW},
	[OBJECT_MR] = {"memory region", LIMIT_MR},
	[OBJECT_PD] = {"protection domain", LIMIT_PD},
	[OBJECT_SEGMENT] = {"shared segment", LIMIT_SEGMENTS},
};

static const struct {
	const char *what;
	const char *flag;
} resources[ABI_RESOURCES] = {
	[ABI_RESOURCE_QPS] = {"QPs", "--client-qps"},
	[ABI_RESOURCE_REGIONS] = {"regions", "--client-regions"},
	[ABI_RESOURCE_REGISTERED] = {"registered bytes", "--client-registered"},
	[ABI_RESOURCE_SHARED] = {"shared bytes", "--client-memory"},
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

static bool check_quota(struct request *req, enum abi_resource resource, uint64_t held,
			uint64_t more)
{
	const uint64_t limit = req->client->control->config.quota[resource];

	if (more <= limit - held)
		return true;
	request_fail(req, ENOMEM, "a process may have %" PRIu64 " %s (%s)", limit,
		     resources[resource].what, resources[resource].flag);
	return false;
}

static bool check_count(struct request *req, enum object_kind kind)
{
	const unsigned int held = req->client->usage->object_counts[kind];
	const unsigned int limit = kinds[kind].limit;

	if (req->client->device->object_counts[kind] >= limit)
		request_fail(req, ENOMEM, "no %s is left: the limit is %u", kinds[kind].name,
			     limit);
	else if (kind == OBJECT_QP || kind == OBJECT_MR)
		check_quota(req, kind == OBJECT_QP ? ABI_RESOURCE_QPS : ABI_RESOURCE_REGIONS, held,
			    1);
	else if (held >= PROCESS_SHARE(limit))
		request_fail(req, ENOMEM, "no %s is left for this process: its limit is %u",
			     kinds[kind].name, PROCESS_SHARE(limit));
	return !req->reply.error;
}

bool object_set_bytes(struct request *req, struct object *object, uint64_t bytes)
{
	const enum object_kind kind = object->class->kind;
	uint64_t *held = &object->client->usage->object_bytes[kind];

	if (!check_quota(req, kind == OBJECT_MR ? ABI_RESOURCE_REGISTERED : ABI_RESOURCE_SHARED,
			 *held - object->bytes, bytes))
		return false;
	*held += bytes - object->bytes;
	object->bytes = bytes;
	return true;
}

void object_set_uses(struct object *object, struct object_uses uses)
{
	for (size_t i = 0; i < RTE_DIM(uses.list); i++) {
		struct object *before = object->uses.list[i];
		struct object *after = uses.list[i];

		if (before)
			before->users--;
		if (after)
			after->users++;
	}
	object->uses = uses;
}

static struct object *allocate(struct client *client, const struct object_class *class)
{
	const size_t size = RTE_ALIGN_CEIL(class->size, CACHE_LINE);
	struct object *object = aligned_alloc(CACHE_LINE, size);

	if (!object)
		return NULL;
	memset(object, 0, size);
	do
		object->handle = ++client->control->last_handle;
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
	struct object *object;

	if (req->reply.error || !check_count(req, class->kind))
		return NULL;
	object = allocate(client, class);
	if (!object) {
		request_fail(req, ENOMEM, "the daemon is out of memory");
		return NULL;
	}
	client->device->object_counts[class->kind]++;
	client->usage->object_counts[class->kind]++;
	LIST_INSERT_HEAD(&client->objects[class->kind], object, link);
	req->reply.handle = object->handle;
	return object;
}

void object_discard(struct object *object)
{
	const enum object_kind kind = object->class->kind;
	struct client *client = object->client;

	client->device->object_counts[kind]--;
	client->usage->object_counts[kind]--;
	client->usage->object_bytes[kind] -= object->bytes;
	object_set_uses(object, (struct object_uses){0});
	LIST_REMOVE(object, link);
	tdelete(object, &client->object_tree, compare_handles);
	free(object);
}

void object_destroy(struct object *object, struct abi_reply *reply)
{
	if (object->class->destroy)
		object->class->destroy(object);
	for (enum abi_event_pipe pipe = 0; reply && pipe < ABI_EVENT_PIPES; pipe++)
		reply->events_posted[pipe] = object->events[pipe].posted;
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

void object_cmd_destroy(struct request *req)
{
	struct object *object = lookup(req->client, req->cmd.handle);

	if (!object)
		request_fail(req, ENOENT, "there is no such object");
	else if (object->users || (object->class->is_busy && object->class->is_busy(object)))
		request_fail(req, EBUSY, "the %s is still in use", kinds[object->class->kind].name);
	else
		object_destroy(object, &req->reply);
}
