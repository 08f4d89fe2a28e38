/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which receive requests have yet to complete, so that they can be flushed if the engine dies. The
 * queue can't tell: the engine frees a slot when a message begins, and an SRQ's end in any order.
 *
 * Each request takes a ticket, and its completion brings the number back. There are two for each
 * slot. Beyond that the oldest is taken over: its completion is, as a rule, waiting to be polled.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ticket {
	_Atomic uint64_t open; /* ticket_mark() of its number, or 0 */
	_Atomic uint64_t wr_id;
};

struct tickets {
	struct ticket *table;
	uint32_t count;		 /* a power of two */
	_Atomic uint32_t issued; /* the next number; written under the queue's lock */
	uint32_t flushed;	 /* under the context's lock */
};

static inline struct ticket *ticket_at(const struct tickets *tickets, uint32_t number)
{
	return &tickets->table[number & (tickets->count - 1)];
}

static inline uint64_t ticket_mark(uint32_t number)
{
	return 1ULL << 32 | number;
}

/* Returns false if all are open, and `number` is that of the oldest. */
static inline bool tickets_find_free(const struct tickets *tickets, uint32_t *number)
{
	*number = atomic_load_explicit(&tickets->issued, memory_order_relaxed);
	for (uint32_t i = 0; i < tickets->count; i++) {
		if (!atomic_load_explicit(&ticket_at(tickets, *number + i)->open,
					  memory_order_acquire)) {
			*number += i;
			return true;
		}
	}
	return false;
}

static inline void ticket_issue(struct tickets *tickets, uint32_t number, uint64_t wr_id)
{
	struct ticket *ticket = ticket_at(tickets, number);

	atomic_store_explicit(&ticket->wr_id, wr_id, memory_order_relaxed);
	atomic_store_explicit(&ticket->open, ticket_mark(number), memory_order_release);
	atomic_store_explicit(&tickets->issued, number + 1, memory_order_release);
}

static inline void ticket_close(struct tickets *tickets, uint32_t number)
{
	uint64_t mark = ticket_mark(number);

	atomic_compare_exchange_strong(&ticket_at(tickets, number)->open, &mark, 0);
}

/* Closes the open ticket that is next in turn. Returns false if there is none. */
bool tickets_flush_one(struct tickets *tickets, uint64_t *wr_id);
bool tickets_any_open(struct tickets *tickets);
void tickets_close_all(struct tickets *tickets);
