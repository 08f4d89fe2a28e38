/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets a posting thread look up an lkey without a lock.
 *
 * A key has one slot, which a newer region can take over. A miss costs only speed: the WQE then
 * goes to the engine as it is, and the engine checks it.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "abi/control.h"

#define REGION_CACHE_SLOTS 8192

struct region_cache_slot {
	_Atomic uint32_t version; /* odd while the slot is being written */
	_Atomic uint32_t key;
	_Atomic uint32_t pd; /* 0 in an empty slot */
	atomic_bool indirect;
	_Atomic uint64_t iova;
	_Atomic uint64_t length;
	_Atomic uint64_t address;
};

struct region_cache {
	struct region_cache_slot slots[REGION_CACHE_SLOTS];
};

/* The low byte of a key only tells apart the regions that have had the same index. */
static inline struct region_cache_slot *region_cache_slot(struct region_cache *cache, uint32_t key)
{
	return &cache->slots[(key >> 8) % REGION_CACHE_SLOTS];
}

/* Writers take turns under a lock of their own. */
static inline void region_cache_put(struct region_cache *cache, uint32_t key,
				    const struct abi_region *region)
{
	struct region_cache_slot *slot = region_cache_slot(cache, key);

	slot->version++;
	slot->key = key;
	slot->pd = region->pd;
	slot->indirect = !region->mapped.segment;
	slot->iova = region->iova;
	slot->length = region->length;
	slot->address = region->address;
	slot->version++;
}

/* Needs no lock. At worst it evicts a region that is taking the slot over. */
static inline void region_cache_evict(struct region_cache *cache, uint32_t key)
{
	if (region_cache_slot(cache, key)->key == key)
		region_cache_slot(cache, key)->pd = 0;
}

/* Where the segment's bytes are, or NULL unless they surely lie in a region of `pd`. */
static inline const void *region_cache_find(struct region_cache *cache, uint32_t pd,
					    const struct ibv_sge *sge)
{
	const struct region_cache_slot *slot = region_cache_slot(cache, sge->lkey);
	const uint32_t version = slot->version;
	const uint64_t offset = sge->addr - slot->iova;
	const uint64_t length = slot->length;
	const uint64_t address = slot->address;

	if (slot->key != sge->lkey || slot->pd != pd || offset > length ||
	    sge->length > length - offset || (version & 1) || slot->version != version)
		return NULL;
	return (const void *)(uintptr_t)(address + offset);
}

/* False for a region in shared memory. It is only a hint, as the slot may be another key's. */
static inline bool region_cache_is_indirect(struct region_cache *cache, uint32_t key)
{
	return region_cache_slot(cache, key)->indirect;
}
