/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A pool of equal blocks. Address space is reserved for all of them, but only as many as were ever
 * in use at once take memory.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct slab {
	uint8_t *base;
	size_t block_size;
	size_t block_count;
	size_t touched;
	size_t in_use;
	void *free_list;
};

/* Returns 0 or -ENOMEM. */
int slab_init(struct slab *slab, size_t block_size, size_t block_count);
void slab_fini(struct slab *slab);

/*
 * Returns NULL if all are in use. A new block is zero. Any other holds what its last user left, but
 * for its first pointer's worth.
 */
void *slab_alloc(struct slab *slab);
void slab_free(struct slab *slab, void *block);

/* Returns the block's copy in a slab of the same shape, and frees it; or NULL if that one is full.
 */
void *slab_move(struct slab *from, struct slab *to, void *block);
