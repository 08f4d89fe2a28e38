/* SPDX-License-Identifier: BSD-3-Clause */
/* A search tree whose entries are embedded in their owners. Several entries may share a key. */
#pragma once

#include <bsd/sys/tree.h>

#include "wire/address.h"

struct cm_key {
	struct ip_addr addr;
	uint32_t space; /* which kind of number this is */
	uint32_t number;
};

/* Starts zeroed. */
struct cm_entry {
	RB_ENTRY(cm_entry) link;
	struct cm_key key;
	uint64_t serial;
	void *owner; /* NULL while not in an index */
};

/* Starts zeroed, and owns no memory. */
struct cm_index {
	RB_HEAD(cm_tree, cm_entry) tree;
	uint64_t added;
};

void cm_index_add(struct cm_index *index, struct cm_entry *entry, struct cm_key key, void *owner);

/* Does nothing if the entry is not in the index. */
void cm_index_remove(struct cm_index *index, struct cm_entry *entry);

/* The owner of the newest entry with this key, or NULL. */
void *cm_index_find(const struct cm_index *index, struct cm_key key);

/* The owner of the next entry with the same key, or NULL. */
void *cm_index_next(const struct cm_entry *entry);
