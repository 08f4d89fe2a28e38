/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Memory shared with the engine, for queues and for data.
 *
 * Blocks are cut from a few segments, each twice as large as the one before. A freed block waits,
 * zeroed, for the next request of its size class; a large one gives its pages back meanwhile.
 * A forked child has none of it mapped.
 */
#pragma once

#include "client/connection/connection.h"

#define SHM_POOL_CLASSES 160

struct shm_block {
	void *address;
	size_t size;
	struct abi_place place;
	struct shm_segment *huge; /* of which it is the whole, or NULL */
	SLIST_ENTRY(shm_block) link;
};

struct shm_segment {
	uint8_t *base;
	size_t size;
	size_t used;
	uint32_t handle;
	SLIST_ENTRY(shm_segment) link;
};

struct shm_pool {
	struct client_connection *connection;
	pthread_mutex_t lock;
	size_t next_segment_size;
	SLIST_HEAD(, shm_segment) segments;
	SLIST_HEAD(, shm_block) free_blocks[SHM_POOL_CLASSES];
	void *data_blocks; /* a tsearch() tree by address */
};

void shm_pool_init(struct shm_pool *pool, struct client_connection *connection);
void shm_pool_fini(struct shm_pool *pool);

/* Gives at least `size` zero bytes, aligned to a cache line. Returns 0 or a negative errno. */
int shm_pool_get(struct shm_pool *pool, size_t size, struct shm_block **block);

/* `block` may be NULL. The engine must be done with it. */
void shm_pool_put(struct shm_pool *pool, struct shm_block *block);

/* As shm_pool_get(), for a caller that keeps only the address. It prefers huge pages. */
int shm_pool_alloc(struct shm_pool *pool, size_t size, void **address);

/* Returns the block behind such an address, once, for shm_pool_put(). NULL if there is none. */
struct shm_block *shm_pool_unlist(struct shm_pool *pool, void *address);

/* Segment 0 unless the whole range lies in one segment. */
struct abi_place shm_pool_locate(struct shm_pool *pool, uintptr_t address, size_t length);

/* Maps a file that is shared with the engine, and keeps it from forked children. */
int client_map_shared(int fd, void **base, size_t *size);
