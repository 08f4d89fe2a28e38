/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/mapping.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "abi/shared_memory.h"

static void unmap(void *buffer __rte_unused, void *opaque)
{
	struct mapping *mapping = opaque;

	if (!mapping->borrowed)
		munmap(mapping->base, mapping->size);
	free(mapping);
}

struct mapping *mapping_borrow(void *base, size_t size)
{
	struct mapping *mapping = malloc(sizeof(*mapping));

	if (!mapping)
		return NULL;
	*mapping = (struct mapping){
		.base = base,
		.size = size,
		.borrowed = true,
		.references = {.free_cb = unmap, .fcb_opaque = mapping},
	};
	rte_mbuf_ext_refcnt_set(&mapping->references, 1);
	return mapping;
}

int mapping_open(int fd, struct mapping **result)
{
	void *base;
	size_t size;
	const int error = abi_memory_map(fd, &base, &size);

	if (error)
		return error;
	*result = mapping_borrow(base, size);
	if (!*result) {
		munmap(base, size);
		return -ENOMEM;
	}
	(*result)->borrowed = false;
	return 0;
}

void mapping_release(struct mapping *mapping)
{
	if (rte_mbuf_ext_refcnt_update(&mapping->references, -1) == 0)
		unmap(NULL, mapping);
}
