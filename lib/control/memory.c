/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "control/device.h"
#include "mem/mapping.h"
#include "mem/window.h"

#define ACCESS_KNOWN                                                                           \
	(IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | \
	 IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE)

struct hosted_segment {
	struct object object;
	struct mapping *mapping;
};

/* Workers read a region with no lock, so registering again makes a new one. */
struct registration {
	struct region region;
	struct object *pd;
	struct object *segment;
	struct object *holes_segment;
	struct mapping *borrowed;
};

struct hosted_mr {
	struct object object;
	struct registration *current;
};

struct hosted_mw {
	struct object object;
	struct object *pd;
	struct window window;
};

static void finish_segment(void *object)
{
	struct hosted_segment *segment = object;

	account_refund(segment->object.client->account, ABI_RESOURCE_SHARED,
		       segment->mapping->size);
	mapping_release(segment->mapping);
}

void segment_serve_add(struct call *call)
{
	static const struct object_class class = {OBJECT_SEGMENT, sizeof(struct hosted_segment),
						  .finish = finish_segment};
	struct hosted_segment *segment = NULL;
	struct mapping *mapping;
	const int result = call->request_fds.count
				   ? mapping_open(call->request_fds.list[0], &mapping)
				   : -EBADF;

	if (result) {
		call_refuse(call, -result,
			    "can't map the segment, which must be a sealed memfd: %s",
			    strerror(-result));
		return;
	}
	if (account_charge(call, ABI_RESOURCE_SHARED, mapping->size)) {
		segment = object_create(call, &class);
		if (!segment)
			account_refund(call->client->account, ABI_RESOURCE_SHARED, mapping->size);
	}
	if (!segment) {
		mapping_release(mapping);
		return;
	}
	segment->mapping = mapping;
}

static bool find_range(struct call *call, const struct abi_place *place, uint64_t size,
		       struct shared_range *range)
{
	struct hosted_segment *segment = object_find(call, place->segment, OBJECT_SEGMENT);

	if (!segment)
		return false;
	*range = (struct shared_range){&segment->object,
				       mapping_range(segment->mapping, place->offset, size)};
	if (!range->at)
		call_refuse(call, EINVAL, "the range is outside its segment");
	return range->at;
}

bool segment_find_queue(struct call *call, const struct abi_place *place, uint64_t size,
			struct shared_range *range)
{
	if (place->offset % CACHE_LINE == 0)
		return find_range(call, place, size, range);
	call_refuse(call, EINVAL, "a queue must start on a cache line");
	return false;
}

void pd_serve_alloc(struct call *call)
{
	static const struct object_class class = {.kind = OBJECT_PD,
						  .size = sizeof(struct hosted_pd)};
	struct hosted_pd *pd = object_create(call, &class);

	if (pd)
		pd->domain.space = &call->client->space;
}

void rounds_serve_map(struct call *call)
{
	const struct engine *engine = call->client->engine;

	call->reply.is_host = call->client->is_host;
	for (unsigned int i = 0; i < engine->worker_count; i++) {
		const int fd = fcntl(engine->workers[i]->rounds_fd, F_DUPFD_CLOEXEC, 0);

		call_attach(call, fd < 0 ? -errno : fd);
	}
}

static bool has_pageable_region(const struct client *client)
{
	const struct object *mr;

	LIST_FOREACH(mr, &client->objects[OBJECT_MR], link) {
		if (((const struct hosted_mr *)mr)->current->region.pageable)
			return true;
	}
	return false;
}

void pager_serve_open(struct call *call)
{
	struct address_space *space = &call->client->space;

	/* A client that could not start its thread asks again, and has no region that needs it. */
	if (has_pageable_region(call->client)) {
		call_refuse(call, EBUSY, "a pager is in use");
		return;
	}
	pager_destroy(space->pager);
	space->pager = NULL;
	call_attach(call, pager_create(&space->pager));
}

static bool is_pageable(const struct abi_region *wanted)
{
	return wanted->pageable && !wanted->mapped.segment;
}

/*
 * Segments too: through a second mapping, the same bytes would miss in the TLB and the first cache.
 * Pageable memory may be absent, which only the kernel can find out without a crash.
 */
static bool is_borrowed(const struct call *call, const struct abi_region *wanted)
{
	return call->client->is_host && !is_pageable(wanted);
}

static bool check_region(struct call *call, const struct abi_region *wanted)
{
	if (wanted->access & ~ACCESS_KNOWN)
		call_refuse(call, EINVAL, "unknown access flags %#x",
			    wanted->access & ~ACCESS_KNOWN);
	else if ((wanted->access & ACCESS_REMOTE_CHANGE) &&
		 !(wanted->access & IBV_ACCESS_LOCAL_WRITE))
		call_refuse(call, EINVAL,
			    "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE too");
	else if (wanted->length == 0 ||
		 wanted->length - 1 > UINT64_MAX - RTE_MAX(wanted->address, wanted->iova))
		call_refuse(call, EINVAL, "the range is empty or wraps round");
	else if (is_pageable(wanted) && !call->client->space.pager)
		call_refuse(call, EINVAL, "pageable memory needs a pager");
	else if (!wanted->mapped.segment && !is_borrowed(call, wanted) &&
		 call->client->space.access == ADDRESS_SPACE_UNREACHABLE)
		call_refuse(call, EPERM,
			    "the daemon can't reach this process's memory: mount /proc");
	return !call->reply.error;
}

static struct registration *registration_create(struct call *call)
{
	const struct abi_region *wanted = &call->request.region;
	struct hosted_pd *pd = object_find(call, wanted->pd, OBJECT_PD);
	struct shared_range range = {0};
	struct shared_range holes = {0};
	struct registration *registration;

	if (!pd || !check_region(call, wanted) ||
	    (wanted->mapped.segment &&
	     !find_range(call, &wanted->mapped, wanted->length, &range)) ||
	    (wanted->holes.segment &&
	     !segment_find_queue(call, &wanted->holes, abi_holes_size(wanted->length), &holes)))
		return NULL;
	registration = calloc(1, sizeof(*registration));
	if (registration && is_borrowed(call, wanted)) {
		range.at = (void *)(uintptr_t)wanted->address;
		registration->borrowed = mapping_borrow(range.at, wanted->length);
	}
	if (!registration || (is_borrowed(call, wanted) && !registration->borrowed)) {
		free(registration);
		call_refuse(call, ENOMEM, "the daemon is out of memory");
		return NULL;
	}
	registration->region = (struct region){
		.entry.domain = &pd->domain,
		.access = wanted->access,
		.iova = wanted->access & IBV_ACCESS_ZERO_BASED ? 0 : wanted->iova,
		.length = wanted->length,
		.address = wanted->address,
		.mapped = range.at,
		.mapping = registration->borrowed || !range.segment
				   ? registration->borrowed
				   : ((struct hosted_segment *)range.segment)->mapping,
		.holes = holes.at,
		.pageable = is_pageable(wanted),
	};
	if (registration->borrowed)
		registration->borrowed->holes = holes.at;
	registration->holes_segment = object_hold(holes.segment);
	registration->pd = object_hold(pd);
	registration->segment = object_hold(range.segment);
	return registration;
}

static void registration_free(struct registration *registration)
{
	object_release(registration->pd);
	object_release(registration->segment);
	object_release(registration->holes_segment);
	if (registration->borrowed)
		mapping_release(registration->borrowed);
	free(registration);
}

/* For one that is out of the key table: by the quiet point, every use of its memory has ended. */
static void registration_retire(struct registration *registration, struct engine *engine)
{
	if (registration->borrowed)
		mapping_revoke(registration->borrowed);
	engine_quiesce(engine);
	registration_free(registration);
}

/* As with Linux's limit on locked memory, what is paged on demand is free. */
static uint64_t bytes_counted(const struct registration *registration)
{
	return registration->region.access & IBV_ACCESS_ON_DEMAND ? 0 : registration->region.length;
}

/* Brings what a region is charged to what `registration` counts for; or refuses the call. */
static bool mr_charge(struct call *call, struct hosted_mr *mr,
		      const struct registration *registration)
{
	const uint64_t before = mr->current ? bytes_counted(mr->current) : 0;
	const uint64_t after = bytes_counted(registration);

	if (after > before)
		return account_charge(call, ABI_RESOURCE_REGISTERED, after - before);
	account_refund(call->client->account, ABI_RESOURCE_REGISTERED, before - after);
	return true;
}

static bool mr_is_busy(const void *object)
{
	return ((const struct hosted_mr *)object)->current->region.bound_windows > 0;
}

static void finish_mr(void *object)
{
	struct hosted_mr *mr = object;
	const struct client *client = mr->object.client;

	account_refund(client->account, ABI_RESOURCE_REGISTERED, bytes_counted(mr->current));
	key_table_remove(&client->device->keys, &mr->current->region.entry);
	registration_retire(mr->current, client->engine);
}

void mr_serve_register(struct call *call)
{
	static const struct object_class class = {OBJECT_MR, sizeof(struct hosted_mr), mr_is_busy,
						  finish_mr};
	struct registration *registration = registration_create(call);
	struct hosted_mr *mr = registration ? object_create(call, &class) : NULL;

	if (mr && !mr_charge(call, mr, registration)) {
		object_discard(&mr->object);
		mr = NULL;
	}
	if (mr) {
		mr->current = registration;
		key_table_add(&call->client->device->keys, &registration->region.entry);
		call->reply.key = registration->region.entry.key;
	} else if (registration) {
		registration_free(registration);
	}
}

void mr_serve_reregister(struct call *call)
{
	struct hosted_mr *mr = object_find(call, call->request.handle, OBJECT_MR);
	struct registration *registration;

	if (mr && mr_is_busy(mr))
		call_refuse(call, EBUSY, "a window is bound to the region");
	registration = mr && !call->reply.error ? registration_create(call) : NULL;
	if (!registration)
		return;
	if (!mr_charge(call, mr, registration)) {
		registration_free(registration);
		return;
	}

	registration->region.entry.key = mr->current->region.entry.key;
	key_table_replace(&call->client->device->keys, &registration->region.entry);
	registration_retire(mr->current, call->client->engine);
	mr->current = registration;
	call->reply.key = registration->region.entry.key;
}

static void finish_mw(void *object)
{
	struct hosted_mw *mw = object;
	const struct client *client = mw->object.client;

	key_table_remove(&client->device->keys, &mw->window.entry);
	engine_quiesce(client->engine);
	window_fini(&client->device->keys, &mw->window);
	object_release(mw->pd);
}

void mw_serve_alloc(struct call *call)
{
	static const struct object_class class = {OBJECT_MW, sizeof(struct hosted_mw),
						  .finish = finish_mw};
	const uint32_t type = call->request.window.type;
	struct hosted_pd *pd = object_find(call, call->request.window.pd, OBJECT_PD);
	struct hosted_mw *mw;

	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		call_refuse(call, EINVAL, "a window is of type 1 or 2");
	mw = call->reply.error ? NULL : object_create(call, &class);
	if (!mw)
		return;

	mw->pd = object_hold(pd);
	mw->window.entry = (struct key_entry){.domain = &pd->domain, .is_window = true};
	mw->window.type = type;
	key_table_add(&call->client->device->keys, &mw->window.entry);
	call->reply.key = mw->window.entry.key;
}
