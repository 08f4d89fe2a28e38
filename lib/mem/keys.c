/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/keys.h"

#include <stdlib.h>

#include "abi/limits.h"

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
	entry->key = id_table_pick(&table->ids) << KEY_TAG_BITS | (arc4random() & KEY_TAG_MASK);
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
