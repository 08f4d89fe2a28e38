/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/slab.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

int slab_init(struct slab *slab, size_t block_size, size_t block_count)
{
	void *base = mmap(NULL, block_count * block_size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (base == MAP_FAILED)
		return -ENOMEM;
	*slab = (struct slab){.base = base, .block_size = block_size, .block_count = block_count};
	return 0;
}

void slab_fini(struct slab *slab)
{
	if (slab->base)
		munmap(slab->base, slab->block_count * slab->block_size);
}

void *slab_alloc(struct slab *slab)
{
	void *block = slab->free_list;

	if (slab->in_use == slab->block_count)
		return NULL;
	slab->in_use++;
	if (!block)
		return slab->base + slab->touched++ * slab->block_size;
	memcpy(&slab->free_list, block, sizeof(slab->free_list));
	__builtin_prefetch(slab->free_list);
	return block;
}

void slab_free(struct slab *slab, void *block)
{
	memcpy(block, &slab->free_list, sizeof(slab->free_list));
	slab->free_list = block;
	slab->in_use--;
}

void *slab_move(struct slab *from, struct slab *to, void *block)
{
	void *copy = slab_alloc(to);

	if (copy) {
		memcpy(copy, block, to->block_size);
		slab_free(from, block);
	}
	return copy;
}
