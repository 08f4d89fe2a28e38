/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/core/pools.h"

#include <errno.h>
#include <stdio.h>

#include "wire/layout.h"

#define SMALL_PAGE 4096
#define CACHE_SIZE 256U
/* What each worker's cache may hold back, and a burst. */
#define PER_WORKER (CACHE_SIZE * 3 / 2 + 128)
/* The mbuf, the mempool's header, and padding for cache lines and channels. */
#define MBUF_OVERHEAD (sizeof(struct rte_mbuf) + 384)

enum {
	FILLED,
	ATTACHED,
	SMALL,
	LARGE,
	POOL_COUNT
};

static const struct pool_shape {
	const char *name;
	unsigned int count;
	unsigned int per_descriptor; /* virtio has a whole chain in one */
	uint16_t room;
} shapes[POOL_COUNT] = {
	[FILLED] = {"filled", 5120, 1, RTE_PKTMBUF_HEADROOM + SOURCE_CHUNK},
	[ATTACHED] = {"attached", 9216, 1, 0},
	[SMALL] = {"small", 9216, 2, RTE_PKTMBUF_HEADROOM + SMALL_FRAME_MAX},
	[LARGE] = {"large", 2048, 1, RTE_PKTMBUF_HEADROOM + FRAME_MAX},
};

static unsigned int pool_size(const struct pool_shape *shape, struct pool_needs needs)
{
	const unsigned int size = shape->count + needs.workers * PER_WORKER +
				  needs.descriptors * shape->per_descriptor;

	return shape == &shapes[ATTACHED] ? RTE_MIN(size, SOURCE_ATTACHED_MAX) : size;
}

/* Without huge pages, an object that is larger than a page starts on a page of its own. */
static size_t object_size(const struct pool_shape *shape)
{
	const size_t size = MBUF_OVERHEAD + shape->room;

	return size > SMALL_PAGE ? RTE_ALIGN_CEIL(size, SMALL_PAGE) : size;
}

size_t pools_memory(struct pool_needs needs)
{
	size_t bytes = 0;

	for (const struct pool_shape *shape = shapes; shape < shapes + POOL_COUNT; shape++)
		bytes += pool_size(shape, needs) * object_size(shape);
	return bytes;
}

static struct rte_mempool *pool_create(const struct pool_shape *shape, struct pool_needs needs,
				       int node)
{
	static unsigned int serial;
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "uroce_%s_%u", shape->name, serial++);
	return rte_pktmbuf_pool_create(name, pool_size(shape, needs), CACHE_SIZE, 0, shape->room,
				       node);
}

static int create_on(struct pools *pools, struct pool_needs needs, int node)
{
	pools->sources.filled = pool_create(&shapes[FILLED], needs, node);
	pools->sources.attached = pool_create(&shapes[ATTACHED], needs, node);
	pools->small_frames = pool_create(&shapes[SMALL], needs, node);
	pools->large_frames = pool_create(&shapes[LARGE], needs, node);
	if (pools->sources.filled && pools->sources.attached && pools->small_frames &&
	    pools->large_frames)
		return 0;
	pools_destroy(pools);
	return -ENOMEM;
}

int pools_create(struct pools *pools, struct pool_needs needs, int node)
{
	const int result = create_on(pools, needs, node);

	return result && node != SOCKET_ID_ANY ? create_on(pools, needs, SOCKET_ID_ANY) : result;
}

unsigned int pools_in_use(const struct pools *pools)
{
	return rte_mempool_in_use_count(pools->sources.filled) +
	       rte_mempool_in_use_count(pools->sources.attached) +
	       rte_mempool_in_use_count(pools->small_frames) +
	       rte_mempool_in_use_count(pools->large_frames);
}

void pools_destroy(struct pools *pools)
{
	rte_mempool_free(pools->sources.filled);
	rte_mempool_free(pools->sources.attached);
	rte_mempool_free(pools->small_frames);
	rte_mempool_free(pools->large_frames);
	*pools = (struct pools){0};
}
