/* SPDX-License-Identifier: BSD-3-Clause */
#include "cm/index.h"

#include <errno.h>
#include <stdlib.h>

#define FIRST_SIZE 64

static struct cm_bucket *bucket_of(const struct cm_index *index, const struct cm_key *key)
{
	uint32_t words[sizeof(*key) / sizeof(uint32_t)];
	uint64_t hash = index->seed;

	memcpy(words, key, sizeof(words));
	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++) {
		hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	return &index->buckets[hash & (index->size - 1)];
}

int cm_index_init(struct cm_index *index, uint64_t seed)
{
	*index = (struct cm_index){.size = FIRST_SIZE, .seed = seed};
	index->buckets = calloc(index->size, sizeof(*index->buckets));
	return index->buckets ? 0 : -ENOMEM;
}

void cm_index_free(struct cm_index *index)
{
	free(index->buckets);
}

static void insert(struct cm_index *index, struct cm_entry *entry)
{
	struct cm_bucket *bucket = bucket_of(index, &entry->key);

	LIST_INSERT_HEAD(bucket, entry, link);
}

/* Without memory the table stays as it is, and is merely slower. */
static void grow(struct cm_index *index)
{
	const struct cm_index old = *index;
	struct cm_bucket *buckets = calloc(2 * old.size, sizeof(*buckets));
	struct cm_entry *entry;

	if (!buckets)
		return;
	index->buckets = buckets;
	index->size = 2 * old.size;
	for (size_t i = 0; i < old.size; i++) {
		while ((entry = LIST_FIRST(&old.buckets[i]))) {
			LIST_REMOVE(entry, link);
			insert(index, entry);
		}
	}
	free(old.buckets);
}

void cm_index_add(struct cm_index *index, struct cm_entry *entry, struct cm_key key, void *owner)
{
	if (++index->count > index->size)
		grow(index);
	entry->key = key;
	entry->owner = owner;
	insert(index, entry);
}

void cm_index_remove(struct cm_index *index, struct cm_entry *entry)
{
	if (!entry->owner)
		return;
	LIST_REMOVE(entry, link);
	entry->owner = NULL;
	index->count--;
}

static void *search(const struct cm_entry *entry, const struct cm_key *key)
{
	while (entry && memcmp(&entry->key, key, sizeof(*key)) != 0)
		entry = LIST_NEXT(entry, link);
	return entry ? entry->owner : NULL;
}

void *cm_index_find(const struct cm_index *index, struct cm_key key)
{
	return search(LIST_FIRST(bucket_of(index, &key)), &key);
}

void *cm_index_next(const struct cm_entry *entry)
{
	return search(LIST_NEXT(entry, link), &entry->key);
}
