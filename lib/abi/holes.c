/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/holes.h"

#include <sys/param.h>

struct list {
	struct abi_hole (*rows)[2];
	uint32_t column;
	uint32_t count;
	uint32_t capacity;
};

bool abi_holes_forbid(const struct abi_holes *holes, uint64_t region_length, uint64_t address,
		      uint64_t len, bool write)
{
	const uint32_t state = atomic_load(&holes->state);
	const uint32_t count = MIN(state / 2, abi_holes_capacity(region_length));

	for (uint32_t i = 0; i < count; i++) {
		const struct abi_hole *hole = &holes->lists[i][state % 2];

		if (hole->start >= address + len)
			break;
		if (hole->end > address && (write || hole->kind != ABI_HOLE_READ_ONLY))
			return true;
	}
	return false;
}

static struct abi_hole *hole_at(const struct list *list, uint32_t index)
{
	return &list->rows[index][list->column];
}

static void append(struct list *list, uint64_t start, uint64_t end, uint32_t kind)
{
	if (start >= end || kind == ABI_HOLE_NONE)
		return;
	if (list->count) {
		struct abi_hole *last = hole_at(list, list->count - 1);

		if ((last->end == start && last->kind == kind) || list->count == list->capacity) {
			*last = (struct abi_hole){last->start, end, MAX(last->kind, kind)};
			return;
		}
	}
	*hole_at(list, list->count++) = (struct abi_hole){start, end, kind};
}

static bool lists_differ(const struct list *a, const struct list *b)
{
	for (uint32_t i = 0; i < MIN(a->count, b->count); i++) {
		const struct abi_hole *left = hole_at(a, i), *right = hole_at(b, i);

		if (left->start != right->start || left->end != right->end ||
		    left->kind != right->kind)
			return true;
	}
	return a->count != b->count;
}

bool abi_holes_update(struct abi_holes *holes, uint64_t region_length,
		      const struct abi_hole *change, bool relaxes)
{
	const uint32_t state = atomic_load(&holes->state);
	const struct list old = {.rows = holes->lists, .column = state % 2, .count = state / 2};
	struct list new = {holes->lists, !old.column, 0, abi_holes_capacity(region_length)};
	uint64_t done = change->start; /* the change has been listed up to here */

	for (uint32_t i = 0; i < old.count; i++) {
		const struct abi_hole *hole = hole_at(&old, i);
		const uint64_t start = MAX(hole->start, change->start);
		const uint64_t end = MIN(hole->end, change->end);
		const bool stays =
			hole->kind == ABI_HOLE_UNMAPPED || (hole->kind > change->kind && !relaxes);

		append(&new, hole->start, MIN(hole->end, change->start), hole->kind);
		if (stays && start < end) {
			append(&new, done, start, change->kind);
			append(&new, start, end, hole->kind);
			done = end;
		}
		if (hole->end > change->end) {
			append(&new, done, change->end, change->kind);
			append(&new, MAX(hole->start, change->end), hole->end, hole->kind);
			done = change->end;
		}
	}
	append(&new, done, change->end, change->kind);
	if (!lists_differ(&old, &new))
		return false;
	atomic_store(&holes->state, new.count * 2 + new.column);
	return true;
}
