/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/keys.h"

#include "abi/limits.h"
#include "mem/window.h"

#define SLOT_BITS 20
_Static_assert(LIMIT_MR + LIMIT_MW <= 3 << (SLOT_BITS - 2), "free slots stay easy to find");

int key_table_init(struct key_table *table)
{
	return id_table_init(&table->ids, SLOT_BITS);
}

void key_table_fini(struct key_table *table)
{
	id_table_fini(&table->ids);
}

void key_table_add(struct key_table *table, struct key_entry *entry)
{
	entry->key = id_table_pick(&table->ids) << KEY_TAG_BITS |
		     (unpredictable_number() & KEY_TAG_MASK);
	key_table_replace(table, entry);
}

void key_table_replace(struct key_table *table, struct key_entry *entry)
{
	id_table_set(&table->ids, entry->key >> KEY_TAG_BITS, entry);
}

void key_table_remove(struct key_table *table, const struct key_entry *entry)
{
	id_table_set(&table->ids, entry->key >> KEY_TAG_BITS, NULL);
}

static bool is_intact(const struct mr_range *range, uint32_t len, uint32_t rights)
{
	const struct region *region = range->region;

	return !abi_holes_exist(region->holes) ||
	       !abi_holes_forbid(region->holes, region->length, mr_range_address(range), len,
				 rights & (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE_CHANGE));
}

bool key_resolve(const struct key_scope *scope, const struct ibv_sge *sge, uint32_t rights,
		 struct mr_range *range)
{
	const struct region *region = region_find(scope, sge->lkey);

	if (!region)
		return (rights & ACCESS_REMOTE) && window_resolve(scope, sge, rights, range) &&
		       is_intact(range, sge->length, rights);
	if ((region->access & rights) != rights ||
	    !range_contains(region->iova, region->length, sge->addr, sge->length))
		return false;
	*range = (struct mr_range){.region = region, .offset = sge->addr - region->iova};
	return is_intact(range, sge->length, rights);
}
