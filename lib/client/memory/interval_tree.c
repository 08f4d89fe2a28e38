/* SPDX-License-Identifier: BSD-3-Clause */
/* A treap, whose priorities are hashes of the nodes' addresses. */
#include "client/memory/interval_tree.h"

#include <stddef.h>

static uint64_t priority(const struct interval *node)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	const uint64_t mixed = (uintptr_t)node * golden_ratio;

	return (mixed ^ mixed >> 32) * golden_ratio;
}

static bool precedes(const struct interval *a, const struct interval *b)
{
	return a->start != b->start ? a->start < b->start : (uintptr_t)a < (uintptr_t)b;
}

static struct interval *join(struct interval *left, struct interval *node, struct interval *right)
{
	node->left = left;
	node->right = right;
	node->subtree_end = node->end;
	if (left && left->subtree_end > node->subtree_end)
		node->subtree_end = left->subtree_end;
	if (right && right->subtree_end > node->subtree_end)
		node->subtree_end = right->subtree_end;
	return node;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is logarithmic. */

/* All of `low` precedes all of `high`. */
static struct interval *merge(struct interval *low, struct interval *high)
{
	if (!low || !high)
		return low ? low : high;
	if (priority(low) > priority(high))
		return join(low->left, low, merge(low->right, high));
	return join(merge(low, high->left), high, high->right);
}

/* Into what precedes `pivot` and what follows it. The pivot itself goes to neither. */
static void split(struct interval *root, const struct interval *pivot, struct interval **low,
		  struct interval **high)
{
	if (!root || root == pivot) {
		*low = root ? root->left : NULL;
		*high = root ? root->right : NULL;
	} else if (precedes(root, pivot)) {
		split(root->right, pivot, low, high);
		*low = join(root->left, root, *low);
	} else {
		split(root->left, pivot, low, high);
		*high = join(*high, root, root->right);
	}
}

bool interval_search(struct interval *root, uint64_t start, uint64_t end,
		     bool (*visit)(struct interval *node, void *arg), void *arg)
{
	for (struct interval *node = root; node && node->subtree_end > start; node = node->right) {
		if (interval_search(node->left, start, end, visit, arg))
			return true;
		if (node->start >= end)
			break;
		if (node->end > start && (!visit || visit(node, arg)))
			return true;
	}
	return false;
}

/* NOLINTEND(misc-no-recursion) */

struct interval *interval_insert(struct interval *root, struct interval *node)
{
	struct interval *low, *high;

	split(root, node, &low, &high);
	return merge(merge(low, join(NULL, node, NULL)), high);
}

struct interval *interval_remove(struct interval *root, struct interval *node)
{
	struct interval *low, *high;

	split(root, node, &low, &high);
	return merge(low, high);
}
