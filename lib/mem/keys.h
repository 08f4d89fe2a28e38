/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Protection domains, regions and the table of their keys.
 *
 * A key is a 24-bit id followed by one byte: random for a region, and the program's own for
 * a window. The control thread changes the table and workers read it, so a removed entry may be
 * freed only after each worker has ended its round. No worker keeps an mr_range longer.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "abi/holes.h"
#include "abi/queue.h"
#include "mem/address_space.h"
#include "mem/id_table.h"
#include "mem/pager.h"

#define KEY_TAG_BITS 8
#define KEY_TAG_MASK 0xffU
#define ACCESS_REMOTE (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define ACCESS_REMOTE_CHANGE (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

struct mapping;

/* Domains are told apart by their addresses. */
struct domain {
	const struct address_space *space;
	const struct abi_staging *staging; /* may be NULL */
};

/* The first member of a region and of a window. */
struct key_entry {
	const struct domain *domain;
	uint32_t key;
	bool is_window;
};

struct region {
	struct key_entry entry;
	uint32_t access; /* enum ibv_access_flags */
	_Atomic int32_t bound_windows;
	uint64_t iova;
	uint64_t length;
	uint64_t address;	       /* in the client */
	uint8_t *mapped;	       /* in the engine; NULL for indirect memory */
	struct mapping *mapping;       /* that holds `mapped` */
	const struct abi_holes *holes; /* or NULL */
	bool pageable;		       /* indirect memory whose pages may be absent */
};

struct key_table {
	struct id_table ids;
};

/* The protection domain and the QP that use a key. */
struct key_scope {
	const struct key_table *keys;
	const struct domain *domain;
	uint32_t qpn;
};

/* A checked range of a region. */
struct mr_range {
	const struct region *region;
	uint64_t offset;
};

/* Returns 0 or -ENOMEM. */
int key_table_init(struct key_table *table);
void key_table_fini(struct key_table *table);

/* Gives the entry a key and makes it usable. */
void key_table_add(struct key_table *table, struct key_entry *entry);

/* Puts the entry in the place of the one with the same key. */
void key_table_replace(struct key_table *table, struct key_entry *entry);
void key_table_remove(struct key_table *table, const struct key_entry *entry);

/* The entry of this scope's domain with this key, whatever its last byte; or NULL. */
static inline struct key_entry *key_entry_find(const struct key_scope *scope, uint32_t key)
{
	struct key_entry *entry = id_table_get(&scope->keys->ids, key >> KEY_TAG_BITS);

	if (!entry || entry->domain != scope->domain || (entry->key ^ key) & ~KEY_TAG_MASK)
		return NULL;
	return entry;
}

static inline struct region *region_find(const struct key_scope *scope, uint32_t key)
{
	struct key_entry *entry = key_entry_find(scope, key);

	return entry && !entry->is_window && entry->key == key ? (struct region *)entry : NULL;
}

static inline bool range_contains(uint64_t start, uint64_t size, uint64_t va, uint64_t len)
{
	return va >= start && len <= size && va - start <= size - len;
}

static inline uint64_t mr_range_address(const struct mr_range *range)
{
	return range->region->address + range->offset;
}

/* NULL for indirect memory. */
static inline uint8_t *mr_range_mapped(const struct mr_range *range)
{
	return range->region->mapped ? range->region->mapped + range->offset : NULL;
}

static inline const struct address_space *mr_range_space(const struct mr_range *range)
{
	return range->region->entry.domain->space;
}

/* Comes before every access to indirect memory. Returns as pager_fault_in(). */
static inline int mr_range_fault_in(const struct mr_range *range, uint32_t len, uint32_t ahead,
				    bool write)
{
	const struct region *region = range->region;

	if (!region->pageable)
		return 0;
	return pager_fault_in(mr_range_space(range)->pager,
			      (struct abi_fault){mr_range_address(range), len, write}, ahead,
			      region->holes ? region->holes->generation : 0);
}
