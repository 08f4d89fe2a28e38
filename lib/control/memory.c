/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "datapath/dma.h"
#include "mem/mapping.h"
#include "mem/window.h"

#define ACCESS_KNOWN                                                                           \
	(IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | \
	 IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE |               \
	 ABI_ACCESS_FLUSH_GLOBAL)

struct segment_object {
	struct object object;
	struct mapping *mapping;
};

/* Workers read a region with no lock, so ibv_rereg_mr() replaces it with a new one. */
struct registration {
	struct region region;
	struct object_uses uses;
	struct mapping *borrowed; /* its own, if it is in our process or is for DMA */
	struct mapping *segment;  /* that holds the memory of the latter */
	struct dma_range *dma;
};

struct mr_object {
	struct object object;
	struct registration *current;
};

struct mw_object {
	struct object object;
	struct window window;
};

static void destroy_segment(void *object)
{
	mapping_release(((struct segment_object *)object)->mapping);
}

void segment_cmd_add(struct request *req)
{
	static const struct object_class class = {OBJECT_SEGMENT, sizeof(struct segment_object),
						  .destroy = destroy_segment};
	struct segment_object *segment;
	struct mapping *mapping;
	const int result =
		req->cmd_fds.count ? mapping_open(req->cmd_fds.list[0], &mapping) : -EBADF;

	if (result) {
		request_fail(req, -result,
			     "can't map the segment, which must be a sealed memfd: %s",
			     strerror(-result));
		return;
	}
	segment = object_create(req, &class);
	if (!segment) {
		mapping_release(mapping);
		return;
	}
	segment->mapping = mapping;
	if (!object_set_bytes(req, &segment->object, mapping->size))
		object_destroy(&segment->object, NULL);
}

static bool find_range(struct request *req, const struct abi_place *place, uint64_t size,
		       struct shared_range *range)
{
	struct segment_object *segment = object_find(req, place->segment, OBJECT_SEGMENT);

	if (!segment)
		return false;
	*range = (struct shared_range){&segment->object,
				       mapping_range(segment->mapping, place->offset, size)};
	if (!range->at)
		request_fail(req, EINVAL, "the range is outside its segment");
	return range->at;
}

bool segment_find_queue(struct request *req, const struct abi_place *place, uint64_t size,
			struct shared_range *range)
{
	if (place->offset % CACHE_LINE == 0)
		return find_range(req, place, size, range);
	request_fail(req, EINVAL, "a queue must start on a cache line");
	return false;
}

void pd_cmd_alloc(struct request *req)
{
	static const struct object_class class = {.kind = OBJECT_PD,
						  .size = sizeof(struct pd_object)};
	struct pd_object *pd = object_create(req, &class);

	if (pd)
		pd->domain = (struct domain){&req->client->space, &req->client->shared->staging};
}

void rounds_cmd_map(struct request *req)
{
	const struct control *control = req->client->control;

	req->reply.is_host = req->client->in_process;
	for (unsigned int i = 0; i < control->worker_count; i++) {
		const int fd = fcntl(control->workers[i]->rounds_fd, F_DUPFD_CLOEXEC, 0);

		request_attach_fd(req, fd < 0 ? -errno : fd);
	}
}

static bool has_pageable_region(const struct client *client)
{
	const struct object *mr;

	LIST_FOREACH(mr, &client->objects[OBJECT_MR], link) {
		if (((const struct mr_object *)mr)->current->region.pageable)
			return true;
	}
	return false;
}

void pager_cmd_open(struct request *req)
{
	struct address_space *space = &req->client->space;

	/* A client asks again if its pager thread failed to start, before any region needs it. */
	if (has_pageable_region(req->client)) {
		request_fail(req, EBUSY, "a pager is in use");
		return;
	}
	pager_destroy(space->pager);
	space->pager = NULL;
	request_attach_fd(req, pager_create(&space->pager));
}

static bool is_pageable(const struct abi_region *wanted)
{
	return wanted->pageable && !wanted->mapped.segment;
}

/*
 * An engine inside the client uses the client's own addresses, even for a segment, whose second
 * mapping would cost TLB and L1 misses. Pageable memory is left out, as touching it could crash.
 */
static bool is_borrowed(const struct request *req, const struct abi_region *wanted)
{
	return req->client->in_process && !is_pageable(wanted);
}

static bool check_region(struct request *req, const struct abi_region *wanted)
{
	if (wanted->access & ABI_ACCESS_FLUSH_PERSISTENT)
		request_fail(req, EOPNOTSUPP, "a FLUSH can't make memory persistent");
	else if (wanted->access & ~ACCESS_KNOWN)
		request_fail(req, EINVAL, "unknown access flags %#x",
			     wanted->access & ~ACCESS_KNOWN);
	else if ((wanted->access & ACCESS_REMOTE_CHANGE) &&
		 !(wanted->access & IBV_ACCESS_LOCAL_WRITE))
		request_fail(req, EINVAL,
			     "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE too");
	else if (wanted->length &&
		 wanted->length - 1 > UINT64_MAX - RTE_MAX(wanted->address, wanted->iova))
		request_fail(req, EINVAL, "the range wraps round");
	else if (is_pageable(wanted) && !req->client->space.pager)
		request_fail(req, EINVAL, "pageable memory needs a pager");
	else if (!wanted->mapped.segment && !is_borrowed(req, wanted) &&
		 req->client->space.access == ADDRESS_SPACE_UNREACHABLE)
		request_fail(req, EPERM,
			     "the daemon can't reach this process's memory: mount /proc");
	return !req->reply.error;
}

static struct registration *registration_create(struct request *req)
{
	const struct abi_region *wanted = &req->cmd.region;
	struct pd_object *pd = object_find(req, wanted->pd, OBJECT_PD);
	struct shared_range range = {0};
	struct shared_range holes = {0};
	struct registration *registration;
	bool borrows;

	if (!pd || !check_region(req, wanted) ||
	    (wanted->mapped.segment && !find_range(req, &wanted->mapped, wanted->length, &range)) ||
	    (wanted->holes.segment &&
	     !segment_find_queue(req, &wanted->holes, abi_holes_size(wanted->length), &holes)))
		return NULL;
	if (is_borrowed(req, wanted))
		range.at = (void *)(uintptr_t)wanted->address;
	borrows = is_borrowed(req, wanted) ||
		  (range.at && dma_is_wanted(&req->client->device->dp, wanted->length));
	registration = calloc(1, sizeof(*registration));
	if (registration && borrows)
		registration->borrowed = mapping_borrow(range.at, wanted->length);
	if (!registration || (borrows && !registration->borrowed)) {
		free(registration);
		request_fail(req, ENOMEM, "the daemon is out of memory");
		return NULL;
	}
	if (range.segment && !is_borrowed(req, wanted))
		registration->segment = ((struct segment_object *)range.segment)->mapping;
	registration->region = (struct region){
		.entry.domain = &pd->domain,
		.access = wanted->access,
		.iova = wanted->access & IBV_ACCESS_ZERO_BASED ? 0 : wanted->iova,
		.length = wanted->length,
		.address = wanted->address,
		.mapped = range.at,
		.mapping = borrows ? registration->borrowed : registration->segment,
		.holes = holes.at,
		.pageable = is_pageable(wanted),
	};
	if (is_borrowed(req, wanted))
		registration->borrowed->holes = holes.at;
	registration->uses = (struct object_uses){{pd, range.segment, holes.segment}};
	return registration;
}

static void registration_free(struct registration *registration)
{
	if (registration->borrowed)
		mapping_release(registration->borrowed);
	free(registration);
}

/* Mapping pins the pages, which a region that is paged on demand does not ask for. */
static void registration_map(struct registration *registration, struct device *device)
{
	const struct region *region = &registration->region;

	if (registration->borrowed && !(region->access & IBV_ACCESS_ON_DEMAND) &&
	    dma_is_wanted(&device->dp, region->length))
		registration->dma =
			dma_map(&device->dp, registration->borrowed, registration->segment);
}

/* Frees a registration that has left the key table, once no worker or NIC can still be using it. */
static void registration_retire(struct registration *registration, struct device *device)
{
	if (registration->borrowed)
		mapping_revoke(registration->borrowed);
	control_quiesce(device->control);
	if (registration->dma)
		dma_unmap(&device->dp, registration->dma);
	registration_free(registration);
}

/* As with RLIMIT_MEMLOCK, a region that is paged on demand does not count against the quota. */
static bool mr_charge(struct request *req, struct mr_object *mr, const struct region *region)
{
	return object_set_bytes(req, &mr->object,
				region->access & IBV_ACCESS_ON_DEMAND ? 0 : region->length);
}

static bool mr_is_busy(const void *object)
{
	return ((const struct mr_object *)object)->current->region.bound_windows > 0;
}

static void destroy_mr(void *object)
{
	struct mr_object *mr = object;
	const struct client *client = mr->object.client;

	key_table_remove(&client->device->keys, &mr->current->region.entry);
	registration_retire(mr->current, client->device);
}

void mr_cmd_register(struct request *req)
{
	static const struct object_class class = {OBJECT_MR, sizeof(struct mr_object), mr_is_busy,
						  destroy_mr};
	struct registration *registration = registration_create(req);
	struct mr_object *mr = registration ? object_create(req, &class) : NULL;

	if (mr && !mr_charge(req, mr, &registration->region)) {
		object_discard(&mr->object);
		mr = NULL;
	}
	if (mr) {
		mr->current = registration;
		object_set_uses(&mr->object, registration->uses);
		registration_map(registration, req->client->device);
		key_table_add(&req->client->device->keys, &registration->region.entry);
		req->reply.key = registration->region.entry.key;
	} else if (registration) {
		registration_free(registration);
	}
}

void mr_cmd_reregister(struct request *req)
{
	struct mr_object *mr = object_find(req, req->cmd.handle, OBJECT_MR);
	struct registration *registration;

	if (mr && mr_is_busy(mr))
		request_fail(req, EBUSY, "a window is bound to the region");
	registration = mr && !req->reply.error ? registration_create(req) : NULL;
	if (!registration)
		return;
	if (!mr_charge(req, mr, &registration->region)) {
		registration_free(registration);
		return;
	}

	registration->region.entry.key = mr->current->region.entry.key;
	key_table_replace(&req->client->device->keys, &registration->region.entry);
	registration_retire(mr->current, req->client->device);
	registration_map(registration, req->client->device);
	mr->current = registration;
	object_set_uses(&mr->object, registration->uses);
	req->reply.key = registration->region.entry.key;
}

static void destroy_mw(void *object)
{
	struct mw_object *mw = object;
	const struct client *client = mw->object.client;

	key_table_remove(&client->device->keys, &mw->window.entry);
	control_quiesce(client->control);
	window_fini(&client->device->keys, &mw->window);
}

void mw_cmd_alloc(struct request *req)
{
	static const struct object_class class = {OBJECT_MW, sizeof(struct mw_object),
						  .destroy = destroy_mw};
	const uint32_t type = req->cmd.window.type;
	struct pd_object *pd = object_find(req, req->cmd.window.pd, OBJECT_PD);
	struct mw_object *mw;

	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		request_fail(req, EINVAL, "a window is of type 1 or 2");
	mw = object_create(req, &class);
	if (!mw)
		return;

	object_set_uses(&mw->object, (struct object_uses){{pd}});
	mw->window.entry = (struct key_entry){.domain = &pd->domain, .is_window = true};
	mw->window.type = type;
	key_table_add(&req->client->device->keys, &mw->window.entry);
	req->reply.key = mw->window.entry.key;
}
