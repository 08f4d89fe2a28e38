/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/region.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <valgrind/memcheck.h>

#include "client/cq.h"
#include "client/memory/backing.h"
#include "client/memory/hooks.h"
#include "client/memory/pager.h"
#include "client/memory/populate.h"

/* A window can give remote write access later, so binding one needs writable pages too. */
#define ACCESS_WRITABLE                                                                \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC | \
	 IBV_ACCESS_MW_BIND)

static int compare_keys(const void *a, const void *b)
{
	const uint32_t left = ((const struct client_mr *)a)->verbs.lkey;
	const uint32_t right = ((const struct client_mr *)b)->verbs.lkey;

	return (left > right) - (left < right);
}

/*
 * Only on-demand regions are ever looked up by key. Those whose memory is known to be there are
 * cached, so that a posting thread may read it.
 */
static void index_region(struct client_context *context, struct client_mr *mr)
{
	pthread_mutex_lock(&context->lock);
	if (mr->region.access & IBV_ACCESS_ON_DEMAND)
		tsearch(mr, &context->regions, compare_keys);
	if (!mr->region.pageable && mr->region.length) {
		region_cache_put(&context->region_cache, mr->verbs.lkey, &mr->region);
		if (watch_has_holes(mr->watch))
			region_cache_evict(&context->region_cache, mr->verbs.lkey);
	}
	pthread_mutex_unlock(&context->lock);
}

static void unindex_region(struct client_context *context, struct client_mr *mr)
{
	pthread_mutex_lock(&context->lock);
	tdelete(mr, &context->regions, compare_keys);
	region_cache_evict(&context->region_cache, mr->verbs.lkey);
	pthread_mutex_unlock(&context->lock);
}

/* The engine is done with the region, but a CQ may hold small receives to be copied into it. */
static void release(struct client_context *context, const struct client_mr *mr)
{
	if (mr->region.access & IBV_ACCESS_LOCAL_WRITE)
		client_deliver_pending(context);
	watch_destroy(mr->watch);
	client_pd_of(mr->verbs.pd)->users--;
}

static void describe(struct client_context *context, const struct client_mr_attr *attr,
		     struct abi_region *region)
{
	*region = (struct abi_region){
		.pd = attr->pd->verbs.handle,
		.access = attr->access & ~(unsigned int)IBV_ACCESS_OPTIONAL_RANGE,
		.address = (uintptr_t)attr->address,
		.length = attr->length,
		.iova = attr->access & IBV_ACCESS_ZERO_BASED ? 0 : attr->iova,
		.mapped = shm_pool_locate(&context->pool, (uintptr_t)attr->address, attr->length),
	};
}

/* Sets up what a context needs only once it has a region, or a pageable one. */
static int prepare(struct client_context *context, bool pageable)
{
	bool first;
	int error;

	pthread_mutex_lock(&context->lock);
	first = !context->watch.rounds[0];
	error = first ? watch_open(&context->watch, context->worker_count) : 0;
	if (!error && pageable && !context->has_pager) {
		error = client_start_pager(&context->connection);
		context->has_pager = !error;
	}
	pthread_mutex_unlock(&context->lock);

	/* Finding the functions to hook takes the loader's lock, which must not nest under ours. */
	memory_hooks_install();
	if (first)
		memory_hooks_install_in_ucx();
	return error;
}

static int populate(const char *verb, uint64_t address, uint64_t length, bool writable)
{
	const int error = client_populate(address, length, writable);

	/* Middleware asks for every right first, and then tries again with fewer. */
	if (error && writable && client_populate(address, length, false) == 0)
		return client_refuse_probe(verb, -error,
					   "the %" PRIu64 " bytes at %#" PRIx64
					   " are not all writable, as the access flags need",
					   length, address);
	if (error)
		return client_refuse(verb, -error,
				     "the %" PRIu64 " bytes at %#" PRIx64
				     " are not all mapped and readable",
				     length, address);
	return 0;
}

/* In place of pinning: checks that the memory is there, and watches for its unmapping. */
static int pin(struct client_context *context, struct abi_region *region, struct watch **watch)
{
	const bool on_demand = region->access & IBV_ACCESS_ON_DEMAND;
	const bool writable = region->access & ACCESS_WRITABLE;
	struct backing backing = {.shared = region->mapped.segment, .pageable = on_demand};
	int error =
		on_demand ? 0 : populate("ibv_reg_mr", region->address, region->length, writable);

	if (!error && !on_demand && !region->mapped.segment)
		backing = backing_of(region->address, region->length, writable);
	region->pageable = backing.pageable;
	if (!error)
		error = prepare(context, backing.pageable);
	if (error || !region->length)
		return error;
	return watch_create(&context->watch, region, backing.shared, watch);
}

/* Registers `mr` anew, or again if it has a handle. */
static int register_in_engine(struct client_context *context, struct client_mr *mr,
			      const struct client_mr_attr *attr)
{
	const uint32_t handle = mr->verbs.handle;
	struct abi_request request = {.op = handle ? ABI_REREG_MR : ABI_REG_MR, .handle = handle};
	struct abi_reply reply;
	struct watch *watch = NULL;
	int error;

	describe(context, attr, &request.region);
	error = pin(context, &request.region, &watch);
	if (!error)
		error = client_call(&context->connection, &request, &reply);
	if (error) {
		watch_destroy(watch);
		return error;
	}
	if (watch)
		watch->key = reply.key;
	/* Valgrind can't see a peer's writes, and no completion tells of them. */
	if ((attr->access & ACCESS_WRITABLE) && attr->address)
		VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(attr->address, attr->length);
	mr->watch = watch;
	mr->region = request.region;
	mr->verbs = (struct ibv_mr){
		.context = attr->pd->verbs.context,
		.pd = &attr->pd->verbs,
		.addr = attr->address,
		.length = attr->length,
		.handle = handle ? handle : reply.handle,
		.lkey = reply.key,
		.rkey = reply.key,
	};
	attr->pd->users++;
	return 0;
}

int client_mr_create(const struct client_mr_attr *attr, struct client_mr **result)
{
	struct client_context *context = client_context_of(attr->pd->verbs.context);
	struct client_mr *mr;
	int error;

	if (client_is_inherited(context))
		return -CLIENT_GONE;
	mr = calloc(1, sizeof(*mr));
	error = mr ? register_in_engine(context, mr, attr) : -ENOMEM;
	if (error) {
		free(mr);
		return error;
	}
	index_region(context, mr);
	*result = mr;
	return 0;
}

int client_mr_change(struct client_mr *mr, const struct client_mr_attr *attr)
{
	struct client_context *context = client_context_of(mr->verbs.context);
	const struct client_mr old = *mr;
	int error;

	if (client_is_inherited(context))
		return -CLIENT_GONE;
	if (attr->pd->verbs.context != mr->verbs.context)
		return client_refuse("ibv_rereg_mr", EINVAL, "pd is of another context");
	if (mr->dm_users)
		return client_refuse("ibv_rereg_mr", EINVAL,
				     "a region of device memory can't be changed");
	unindex_region(context, mr);
	error = register_in_engine(context, mr, attr);
	index_region(context, mr);
	if (error)
		return error;
	release(context, &old);
	return 0;
}

int client_mr_destroy(struct client_mr *mr)
{
	struct client_context *context = client_context_of(mr->verbs.context);
	int error;

	if (client_is_inherited(context))
		return 0;
	unindex_region(context, mr);
	error = client_destroy(&context->connection, mr->verbs.handle);
	if (error) {
		index_region(context, mr);
		return error;
	}
	release(context, mr);
	if (mr->dm_users)
		--*mr->dm_users;
	free(mr);
	return 0;
}

static bool find_on_demand(struct client_context *context, uint32_t lkey, struct abi_region *region)
{
	const struct client_mr key = {.verbs.lkey = lkey};
	struct client_mr **node;

	pthread_mutex_lock(&context->lock);
	node = tfind(&key, &context->regions, compare_keys);
	if (node)
		*region = (*node)->region;
	pthread_mutex_unlock(&context->lock);
	return node;
}

int client_mr_prefetch(struct client_pd *pd, const struct ibv_sge *sge, bool writable, bool fault)
{
	static const char verb[] = "ibv_advise_mr";
	struct client_context *context = client_context_of(pd->verbs.context);
	struct abi_region region;
	uint64_t offset;

	if (client_is_inherited(context))
		return -CLIENT_GONE;
	if (!find_on_demand(context, sge->lkey, &region))
		return client_refuse(verb, EFAULT, "lkey %#x is no on-demand region's", sge->lkey);
	if (region.pd != pd->verbs.handle ||
	    (writable && !(region.access & IBV_ACCESS_LOCAL_WRITE)))
		return client_refuse(
			verb, EPERM,
			"the region is of another PD, or lacks IBV_ACCESS_LOCAL_WRITE");
	offset = sge->addr - region.iova;
	if (offset > region.length || sge->length > region.length - offset)
		return client_refuse(verb, EFAULT, "the range is outside its region");
	return fault ? populate(verb, region.address + offset, sge->length, writable) : 0;
}
