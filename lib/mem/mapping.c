/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/mapping.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "abi/shared_memory.h"

static void unmap(void *buffer __rte_unused, void *opaque)
{
	struct mapping *mapping = opaque;

	munmap(mapping->base, mapping->size);
	free(mapping);
}

int mapping_open(int fd, struct mapping **result)
{
	struct mapping *mapping = calloc(1, sizeof(*mapping));
	void *base;
	int error;

	if (!mapping)
		return -ENOMEM;
	error = abi_memory_map(fd, &base, &mapping->size);
	if (error) {
		free(mapping);
		return error;
	}
	mapping->base = base;
	mapping->references.free_cb = unmap;
	mapping->references.fcb_opaque = mapping;
	rte_mbuf_ext_refcnt_set(&mapping->references, 1);
	*result = mapping;
	return 0;
}

void mapping_release(struct mapping *mapping)
{
	if (rte_mbuf_ext_refcnt_update(&mapping->references, -1) == 0)
		unmap(NULL, mapping);
}
