/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/mapping.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "abi/shared_memory.h"

/* A round must not call free(): the thread that holds the heap's lock may be waiting for it. */
static struct mapping *_Atomic unused;

static void unmap(void *buffer __rte_unused, void *opaque)
{
	struct mapping *mapping = opaque;

	if (!mapping->borrowed)
		munmap(mapping->base, mapping->size);
	mapping->next_unused = unused;
	while (!atomic_compare_exchange_weak(&unused, &mapping->next_unused, mapping))
		continue;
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
	rte_mbuf_ext_refcnt_set(&mapping->references, MAPPING_OWNER);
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
	struct mapping *next;

	if (rte_mbuf_ext_refcnt_update(&mapping->references, -MAPPING_OWNER) == 0)
		unmap(NULL, mapping);
	for (mapping = atomic_exchange(&unused, NULL); mapping; mapping = next) {
		next = mapping->next_unused;
		free(mapping);
	}
}
