/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gives objects 24-bit numbers that are hard to guess and that stay dead when a slot is reused: the
 * low bits name a slot picked at random, and the high bits count its uses.
 *
 * One thread adds and removes; any may look up. A lookup ignores the high bits, so the caller
 * compares the object's own number. Free a removed object only after a grace period.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct id_table {
	void *_Atomic *objects;
	uint8_t *uses;
	uint32_t mask;
};

/* Returns 0 or -ENOMEM. */
int id_table_init(struct id_table *table, unsigned int slot_bits);
void id_table_fini(struct id_table *table);

/* Picks a number, never 0, 1 or 0xffffff, for the next id_table_set(). Slots must not run out. */
uint32_t id_table_pick(struct id_table *table);

/* NULL frees the slot. */
static inline void id_table_set(struct id_table *table, uint32_t number, void *object)
{
	atomic_store_explicit(&table->objects[number & table->mask], object, memory_order_release);
}

static inline void *id_table_get(const struct id_table *table, uint32_t number)
{
	return atomic_load_explicit(&table->objects[number & table->mask], memory_order_acquire);
}
