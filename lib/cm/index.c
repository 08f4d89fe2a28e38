/* SPDX-License-Identifier: BSD-3-Clause */
#include "cm/index.h"

/* Among entries with the same key, the newest comes first. */
static int compare(const struct cm_entry *a, const struct cm_entry *b)
{
	const int order = memcmp(&a->key, &b->key, sizeof(a->key));

	return order ? order : (a->serial < b->serial) - (a->serial > b->serial);
}

RB_GENERATE_INTERNAL(cm_tree, cm_entry, link, compare, __attribute__((unused)) static inline)

void cm_index_add(struct cm_index *index, struct cm_entry *entry, struct cm_key key, void *owner)
{
	*entry = (struct cm_entry){.key = key, .serial = index->added++, .owner = owner};
	RB_INSERT(cm_tree, &index->tree, entry);
}

void cm_index_remove(struct cm_index *index, struct cm_entry *entry)
{
	if (entry->owner)
		RB_REMOVE(cm_tree, &index->tree, entry);
	entry->owner = NULL;
}

static void *owner_if_matches(const struct cm_entry *entry, const struct cm_key *key)
{
	return entry && memcmp(&entry->key, key, sizeof(*key)) == 0 ? entry->owner : NULL;
}

void *cm_index_find(const struct cm_index *index, struct cm_key key)
{
	struct cm_entry newest = {.key = key, .serial = UINT64_MAX};

	return owner_if_matches(RB_NFIND(cm_tree, (struct cm_tree *)&index->tree, &newest), &key);
}

void *cm_index_next(const struct cm_entry *entry)
{
	return owner_if_matches(RB_NEXT(cm_tree, NULL, (struct cm_entry *)entry), &entry->key);
}
