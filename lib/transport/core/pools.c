/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/core/pools.h"

#include <errno.h>
#include <stdio.h>

#include "abi/limits.h"
#include "wire/layout.h"

#define SMALL_PAGE 4096
#define CACHE_SIZE 256U
#define ATTACHED_COUNT 8192
/* What each worker's cache may hold back, and a transmit ring's worth that a port may. */
#define PER_WORKER (CACHE_SIZE * 3 / 2 + 1024)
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
	uint16_t room;
} shapes[POOL_COUNT] = {
	[FILLED] = {"filled", 4096, RTE_PKTMBUF_HEADROOM + SOURCE_CHUNK},
	[ATTACHED] = {"attached", ATTACHED_COUNT, 0},
	[SMALL] = {"small", 8192, RTE_PKTMBUF_HEADROOM + SMALL_FRAME_MAX},
	[LARGE] = {"large", 1024, RTE_PKTMBUF_HEADROOM + FRAME_MAX},
};
_Static_assert(ATTACHED_COUNT + LIMIT_WORKERS * PER_WORKER < UINT16_MAX, "see struct source_pools");

static unsigned int pool_size(const struct pool_shape *shape, unsigned int workers)
{
	return shape->count + workers * PER_WORKER;
}

/* Without huge pages, an object that is larger than a page starts on a page of its own. */
static size_t object_size(const struct pool_shape *shape)
{
	const size_t size = MBUF_OVERHEAD + shape->room;

	return size > SMALL_PAGE ? RTE_ALIGN_CEIL(size, SMALL_PAGE) : size;
}

size_t pools_memory(unsigned int workers)
{
	size_t bytes = 0;

	for (const struct pool_shape *shape = shapes; shape < shapes + POOL_COUNT; shape++)
		bytes += pool_size(shape, workers) * object_size(shape);
	return bytes;
}

static struct rte_mempool *pool_create(const struct pool_shape *shape, unsigned int workers)
{
	static unsigned int serial;
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "uroce_%s_%u", shape->name, serial++);
	return rte_pktmbuf_pool_create(name, pool_size(shape, workers), CACHE_SIZE, 0, shape->room,
				       SOCKET_ID_ANY);
}

int pools_create(struct pools *pools, unsigned int workers)
{
	pools->sources.filled = pool_create(&shapes[FILLED], workers);
	pools->sources.attached = pool_create(&shapes[ATTACHED], workers);
	pools->small_frames = pool_create(&shapes[SMALL], workers);
	pools->large_frames = pool_create(&shapes[LARGE], workers);
	if (pools->sources.filled && pools->sources.attached && pools->small_frames &&
	    pools->large_frames)
		return 0;
	pools_destroy(pools);
	return -ENOMEM;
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
