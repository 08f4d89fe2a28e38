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

#define ARENA_CLASSES 160

struct client_block {
	void *address;
	size_t size;
	struct abi_place place;
	SLIST_ENTRY(client_block) link;
};

struct client_segment {
	uint8_t *base;
	size_t size;
	size_t used;
	uint32_t handle;
	SLIST_ENTRY(client_segment) link;
};

struct client_arena {
	struct client_connection *connection;
	pthread_mutex_t lock;
	size_t next_segment_size;
	SLIST_HEAD(, client_segment) segments;
	SLIST_HEAD(, client_block) free_blocks[ARENA_CLASSES];
	void *data_blocks; /* a tsearch() tree by address */
};

void client_arena_init(struct client_arena *arena, struct client_connection *connection);
void client_arena_fini(struct client_arena *arena);

/* Gives at least `size` zero bytes, aligned to a cache line. Returns 0 or a negative errno. */
int client_arena_take(struct client_arena *arena, size_t size, struct client_block **block);

/* `block` may be NULL. The engine must be done with it. */
void client_arena_give(struct client_arena *arena, struct client_block *block);

/* The same, for a caller that keeps only the address. Freeing another address gives -EINVAL. */
int client_arena_alloc(struct client_arena *arena, size_t size, void **address);
int client_arena_free(struct client_arena *arena, void *address);

/* Segment 0 unless the whole range lies in one segment. */
struct abi_place client_arena_locate(struct client_arena *arena, uintptr_t address, size_t length);

/* Maps a file that is shared with the engine, and keeps it from forked children. */
int client_map_shared(int fd, void **base, size_t *size);
