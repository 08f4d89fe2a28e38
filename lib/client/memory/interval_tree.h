/* SPDX-License-Identifier: BSD-3-Clause */
/* Address ranges that may overlap. The tree allocates nothing, so malloc() may use it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct interval {
	uint64_t start;
	uint64_t end;
	uint64_t subtree_end; /* the highest */
	struct interval *left;
	struct interval *right;
};

/* Both return the new root. An empty tree is NULL. */
struct interval *interval_insert(struct interval *root, struct interval *node);
struct interval *interval_remove(struct interval *root, struct interval *node);

/* True once a visit of an overlapping interval returns true. With no `visit`, if any overlaps. */
bool interval_search(struct interval *root, uint64_t start, uint64_t end,
		     bool (*visit)(struct interval *node, void *arg), void *arg);
