/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's shared memory, mapped for as long as its owner or any mbuf refers to it. */
#pragma once

#include <rte_mbuf.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "abi/holes.h"

/*
 * What an owner counts for. DPDK changes a count of 1 without an atomic operation, and two workers
 * may attach mbufs at once.
 */
#define MAPPING_OWNER 2

struct mapping {
	uint8_t *base;
	size_t size;
	bool borrowed;	     /* the memory of the program that the engine is embedded in */
	atomic_bool revoked; /* the program has deregistered it */
	const struct abi_holes *holes; /* what it has unmapped; valid until `revoked` */
	struct mapping *_Atomic dma; /* the part that a NIC can read, or NULL: see datapath/dma.h */
	struct mapping *next_unused;
	/* 16 bits are enough, because fewer than 65,535 mbufs can attach: see source.h. */
	struct rte_mbuf_ext_shared_info references;
};

/* Maps a file from abi_memory_create(). Returns 0 or a negative errno. */
int mapping_open(int fd, struct mapping **mapping);

/* For memory of this very process, which we never unmap. Returns NULL when out of memory. */
struct mapping *mapping_borrow(void *base, size_t size);

/* For borrowed memory. Once each worker has ended its round, no queued frame will be read. */
static inline void mapping_revoke(struct mapping *mapping)
{
	atomic_store(&mapping->revoked, true);
	if (mapping->dma)
		atomic_store(&mapping->dma->revoked, true);
}

/* For an mbuf that is attached to a mapping. */
static inline bool mapping_is_revoked(const struct rte_mbuf *attached)
{
	struct mapping *mapping = attached->shinfo->fcb_opaque;

	return atomic_load_explicit(&mapping->revoked, memory_order_relaxed) ||
	       (abi_holes_exist(mapping->holes) &&
		abi_holes_forbid(mapping->holes, mapping->size,
				 rte_pktmbuf_mtod(attached, uintptr_t), attached->data_len, false));
}

/* Adds an owner. */
static inline void mapping_hold(struct mapping *mapping)
{
	rte_mbuf_ext_refcnt_update(&mapping->references, MAPPING_OWNER);
}

/* Drops an owner's reference and does not wait for the port's. */
void mapping_release(struct mapping *mapping);

/* NULL unless the whole range lies inside. */
static inline void *mapping_range(const struct mapping *mapping, uint64_t offset, uint64_t len)
{
	if (offset > mapping->size || len > mapping->size - offset)
		return NULL;
	return mapping->base + offset;
}
