/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's shared memory, mapped for as long as its owner or any mbuf refers to it. */
#pragma once

#include <rte_mbuf.h>

struct mapping {
	uint8_t *base;
	size_t size;
	/* 16 bits are enough, because fewer than 65,535 mbufs can attach: see source.h. */
	struct rte_mbuf_ext_shared_info references;
};

/* Maps a file from abi_memory_create(). Returns 0 or a negative errno. */
int mapping_open(int fd, struct mapping **mapping);

/* Drops the owner's reference and does not wait for the port's. */
void mapping_release(struct mapping *mapping);

/* NULL unless the whole range lies inside. */
static inline void *mapping_range(const struct mapping *mapping, uint64_t offset, uint64_t len)
{
	if (offset > mapping->size || len > mapping->size - offset)
		return NULL;
	return mapping->base + offset;
}
