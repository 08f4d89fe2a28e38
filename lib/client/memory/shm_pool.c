/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/memory/shm_pool.h"

#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

#include "abi/shared_memory.h"
#include "client/connection/refusal.h"

#define BLOCK_MIN ((size_t)4 * CACHE_LINE)
#define SEGMENT_MIN ((size_t)256 << 10)
#define SEGMENT_FIRST ((size_t)2 << 20)
#define HUGE_MIN ((size_t)1 << 20)
#define SEGMENT_GROWTH_MAX ((size_t)1 << 30)

/* Four classes to each doubling, so that rounding up wastes a fifth of a block at most. */
static unsigned int class_of(size_t size, size_t *class_size)
{
	const size_t last = (size < BLOCK_MIN ? BLOCK_MIN : size) - 1;
	const unsigned int step_bits = 63 - (unsigned int)__builtin_clzll(last) - 2;

	*class_size = ((last >> step_bits) + 1) << step_bits;
	return 4 * step_bits + ((last >> step_bits) & 3);
}

/* The size classes from here on are whole pages. Zeroing would fault in those never used. */
static bool is_large(size_t size)
{
	return size >= 4 * (size_t)getpagesize();
}

void shm_pool_init(struct shm_pool *pool, struct client_connection *connection)
{
	*pool = (struct shm_pool){
		.connection = connection,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.next_segment_size = SEGMENT_FIRST,
	};
}

void shm_pool_fini(struct shm_pool *pool)
{
	struct shm_segment *segment;
	struct shm_block *block;

	tdestroy(pool->data_blocks, free);
	for (unsigned int i = 0; i < SHM_POOL_CLASSES; i++) {
		while ((block = SLIST_FIRST(&pool->free_blocks[i]))) {
			SLIST_REMOVE_HEAD(&pool->free_blocks[i], link);
			free(block);
		}
	}
	while ((segment = SLIST_FIRST(&pool->segments))) {
		SLIST_REMOVE_HEAD(&pool->segments, link);
		munmap(segment->base, segment->size);
		free(segment);
	}
}

int client_map_shared(int fd, void **base, size_t *size)
{
	const int error = abi_memory_map(fd, base, size);

	if (!error)
		madvise(*base, *size, MADV_DONTFORK);
	return error;
}

/* Unmaps the segment if the engine refuses it. */
static int announce_segment(struct shm_pool *pool, struct shm_segment *segment, int fd)
{
	struct abi_request request = {.op = ABI_ADD_SEGMENT};
	const struct abi_fds fds = {.count = 1, .list = {fd}};
	struct abi_reply reply;
	const int error = client_call_fds(pool->connection, &request, &fds, &reply, NULL);

	if (error)
		munmap(segment->base, segment->size);
	else
		segment->handle = reply.handle;
	return error;
}

static int share_segment(struct shm_pool *pool, struct shm_segment *segment, int fd)
{
	void *base;
	const int error = client_map_shared(fd, &base, &segment->size);

	if (error)
		return error;
	segment->base = base;
	return announce_segment(pool, segment, fd);
}

static int add_segment(struct shm_pool *pool, size_t at_least)
{
	const size_t size = at_least > pool->next_segment_size ? at_least : pool->next_segment_size;
	const int fd = abi_memory_create("uroce-segment", size);
	struct shm_segment *segment;
	int error;

	if (fd < 0)
		return fd;
	segment = calloc(1, sizeof(*segment));
	error = segment ? share_segment(pool, segment, fd) : -ENOMEM;
	close(fd);
	if (error) {
		free(segment);
		return error;
	}
	SLIST_INSERT_HEAD(&pool->segments, segment, link);
	if (pool->next_segment_size < SEGMENT_GROWTH_MAX)
		pool->next_segment_size *= 2;
	return 0;
}

static bool cut_from_any_segment(struct shm_pool *pool, struct shm_block *block)
{
	const size_t page = (size_t)getpagesize();
	struct shm_segment *segment;

	SLIST_FOREACH(segment, &pool->segments, link) {
		const size_t offset =
			roundup(segment->used, block->size % page ? CACHE_LINE : page);

		if (offset + block->size > segment->size)
			continue;
		segment->used = offset + block->size;
		block->address = segment->base + offset;
		block->place = (struct abi_place){.segment = segment->handle, .offset = offset};
		return true;
	}
	return false;
}

static int cut_block(struct shm_pool *pool, size_t size, struct shm_block **result)
{
	struct shm_block *block = calloc(1, sizeof(*block));

	if (!block)
		return -ENOMEM;
	block->size = size;
	while (!cut_from_any_segment(pool, block)) {
		const int error = add_segment(pool, size);

		/* Near the daemon's limit on shared memory, a smaller segment may still fit. */
		if (error == -ENOMEM && pool->next_segment_size > size &&
		    pool->next_segment_size > SEGMENT_MIN) {
			pool->next_segment_size /= 2;
		} else if (error) {
			free(block);
			return error;
		}
	}
	*result = block;
	return 0;
}

static int share_huge_segment(struct shm_pool *pool, struct shm_segment *segment, size_t size)
{
	void *base;
	const int fd = abi_memory_create_huge("uroce-segment", &size, &base);
	int error;

	if (fd < 0)
		return fd;
	madvise(base, size, MADV_DONTFORK);
	*segment = (struct shm_segment){.base = base, .size = size, .used = size};
	error = announce_segment(pool, segment, fd);
	close(fd);
	return error;
}

/* A block that is a whole segment of huge pages, or NULL. */
static struct shm_block *get_huge(struct shm_pool *pool, size_t size)
{
	struct shm_segment *segment = malloc(sizeof(*segment));
	struct shm_block *block = malloc(sizeof(*block));

	if (!segment || !block || share_huge_segment(pool, segment, size)) {
		free(segment);
		free(block);
		return NULL;
	}
	*block = (struct shm_block){.address = segment->base,
				    .size = segment->size,
				    .place.segment = segment->handle,
				    .huge = segment};
	pthread_mutex_lock(&pool->lock);
	SLIST_INSERT_HEAD(&pool->segments, segment, link);
	pthread_mutex_unlock(&pool->lock);
	return block;
}

/* Others may need the pages. If a region still covers them, they stay until the pool ends. */
static void put_huge(struct shm_pool *pool, struct shm_block *block)
{
	struct shm_segment *segment = block->huge;

	free(block);
	if (client_destroy(pool->connection, segment->handle))
		return;
	pthread_mutex_lock(&pool->lock);
	SLIST_REMOVE(&pool->segments, segment, shm_segment, link);
	pthread_mutex_unlock(&pool->lock);
	munmap(segment->base, segment->size);
	free(segment);
}

int shm_pool_get(struct shm_pool *pool, size_t size, struct shm_block **block)
{
	unsigned int class;
	int error = 0;

	if (pool->connection->inherited)
		return -CLIENT_GONE;
	if (size > LIMIT_SEGMENT_BYTES)
		return client_refuse("allocating shared memory", ENOMEM,
				     "%zu bytes are more than one segment holds", size);
	class = class_of(size, &size);

	pthread_mutex_lock(&pool->lock);
	*block = SLIST_FIRST(&pool->free_blocks[class]);
	if (*block)
		SLIST_REMOVE_HEAD(&pool->free_blocks[class], link);
	else
		error = cut_block(pool, size, block);
	pthread_mutex_unlock(&pool->lock);
	return error;
}

void shm_pool_put(struct shm_pool *pool, struct shm_block *block)
{
	unsigned int class;
	size_t size;

	if (!block)
		return;
	if (block->huge) {
		put_huge(pool, block);
		return;
	}
	class = class_of(block->size, &size);
	if (!is_large(size) || madvise(block->address, size, MADV_REMOVE) < 0)
		memset(block->address, 0, size);
	VALGRIND_MAKE_MEM_DEFINED(block->address, size);

	pthread_mutex_lock(&pool->lock);
	SLIST_INSERT_HEAD(&pool->free_blocks[class], block, link);
	pthread_mutex_unlock(&pool->lock);
}

static int compare_addresses(const void *a, const void *b)
{
	const uintptr_t left = (uintptr_t)((const struct shm_block *)a)->address;
	const uintptr_t right = (uintptr_t)((const struct shm_block *)b)->address;

	return (left > right) - (left < right);
}

int shm_pool_alloc(struct shm_pool *pool, size_t size, void **address)
{
	const bool may_be_huge =
		size >= HUGE_MIN && size <= LIMIT_SEGMENT_BYTES && !pool->connection->inherited;
	struct shm_block *block = may_be_huge ? get_huge(pool, size) : NULL;
	const int error = block ? 0 : shm_pool_get(pool, size, &block);
	bool listed;

	if (error)
		return error;
	pthread_mutex_lock(&pool->lock);
	listed = tsearch(block, &pool->data_blocks, compare_addresses);
	pthread_mutex_unlock(&pool->lock);
	if (!listed) {
		shm_pool_put(pool, block);
		return -ENOMEM;
	}
	*address = block->address;
	return 0;
}

struct shm_block *shm_pool_unlist(struct shm_pool *pool, void *address)
{
	const struct shm_block key = {.address = address};
	struct shm_block **node, *block;

	pthread_mutex_lock(&pool->lock);
	node = tfind(&key, &pool->data_blocks, compare_addresses);
	block = node ? *node : NULL;
	tdelete(&key, &pool->data_blocks, compare_addresses);
	pthread_mutex_unlock(&pool->lock);
	return block;
}

struct abi_place shm_pool_locate(struct shm_pool *pool, uintptr_t address, size_t length)
{
	const struct shm_segment *segment;
	struct abi_place place = {0};

	pthread_mutex_lock(&pool->lock);
	SLIST_FOREACH(segment, &pool->segments, link) {
		const uintptr_t offset = address - (uintptr_t)segment->base;

		if (offset < segment->size && length <= segment->size - offset)
			place = (struct abi_place){.segment = segment->handle, .offset = offset};
	}
	pthread_mutex_unlock(&pool->lock);
	return place;
}
