/* SPDX-License-Identifier: BSD-3-Clause */
/* A hash table of entries that lie inside their owners. Several entries may share a key. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include "wire/address.h"

struct cm_key {
	struct ip_addr addr;
	uint32_t space; /* keeps one table's kinds of number apart */
	uint32_t number;
};

/* Starts zeroed. */
struct cm_entry {
	LIST_ENTRY(cm_entry) link;
	struct cm_key key;
	void *owner; /* NULL while not in a table */
};

struct cm_index {
	LIST_HEAD(cm_bucket, cm_entry) * buckets;
	size_t size; /* a power of two */
	size_t count;
	uint64_t seed;
};

/* Peers choose some keys, so the seed should be secret. Returns 0 or -ENOMEM. */
int cm_index_init(struct cm_index *index, uint64_t seed);
void cm_index_free(struct cm_index *index);

void cm_index_add(struct cm_index *index, struct cm_entry *entry, struct cm_key key, void *owner);

/* Does nothing if the entry is not in the table. */
void cm_index_remove(struct cm_index *index, struct cm_entry *entry);

/* The owner of the first entry with this key, or NULL. */
void *cm_index_find(const struct cm_index *index, struct cm_key key);

/* The owner of the next entry with the same key, or NULL. */
void *cm_index_next(const struct cm_entry *entry);
