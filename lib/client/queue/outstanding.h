/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The receives that have yet to complete, so that they can be flushed if the engine dies. The queue
 * can't tell: the engine frees a slot when a message begins, and an SRQ's end in any order.
 *
 * Each WQE carries a tag that names its entry here, and its CQE returns the tag. There are two
 * entries for each slot. Past that the oldest is reused: as a rule its CQE is waiting to be polled.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct outstanding_recv {
	_Atomic uint64_t open; /* outstanding_mark() of its tag, or 0 */
	_Atomic uint64_t wr_id;
};

struct outstanding {
	struct outstanding_recv *table;
	uint32_t count;		 /* a power of two */
	_Atomic uint32_t issued; /* the next tag; written under the queue's lock */
	uint32_t flushed;	 /* under the context's lock */
};

static inline struct outstanding_recv *outstanding_at(const struct outstanding *outstanding,
						      uint32_t tag)
{
	return &outstanding->table[tag & (outstanding->count - 1)];
}

static inline uint64_t outstanding_mark(uint32_t tag)
{
	return 1ULL << 32 | tag;
}

/* Returns false if every entry is in use, and `tag` then names the oldest. */
static inline bool outstanding_find_free(const struct outstanding *outstanding, uint32_t *tag)
{
	*tag = atomic_load_explicit(&outstanding->issued, memory_order_relaxed);
	for (uint32_t i = 0; i < outstanding->count; i++) {
		if (!atomic_load_explicit(&outstanding_at(outstanding, *tag + i)->open,
					  memory_order_acquire)) {
			*tag += i;
			return true;
		}
	}
	return false;
}

static inline void outstanding_add(struct outstanding *outstanding, uint32_t tag, uint64_t wr_id)
{
	struct outstanding_recv *recv = outstanding_at(outstanding, tag);

	atomic_store_explicit(&recv->wr_id, wr_id, memory_order_relaxed);
	atomic_store_explicit(&recv->open, outstanding_mark(tag), memory_order_release);
	atomic_store_explicit(&outstanding->issued, tag + 1, memory_order_release);
}

static inline void outstanding_remove(struct outstanding *outstanding, uint32_t tag)
{
	uint64_t mark = outstanding_mark(tag);

	atomic_compare_exchange_strong(&outstanding_at(outstanding, tag)->open, &mark, 0);
}

/* Moves to a larger, zeroed table, and returns the old one. Nobody may post or poll meanwhile. */
struct outstanding_recv *outstanding_move(struct outstanding *outstanding,
					  struct outstanding_recv *table, uint32_t count);

/* Removes the next outstanding receive. Returns false if there is none. */
bool outstanding_flush_one(struct outstanding *outstanding, uint64_t *wr_id);
bool outstanding_any(struct outstanding *outstanding);
void outstanding_clear(struct outstanding *outstanding);
