/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/id_table.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#define NUMBER_MASK 0xffffffU

static size_t table_size(const struct id_table *table)
{
	return ((size_t)table->mask + 1) * (sizeof(*table->objects) + sizeof(*table->uses));
}

/* Slots are picked at random, so memory that came on demand would grow for a long time. */
int id_table_init(struct id_table *table, unsigned int slot_bits)
{
	void *base;

	*table = (struct id_table){.mask = (1U << slot_bits) - 1};
	base = mmap(NULL, table_size(table), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (base == MAP_FAILED)
		return -ENOMEM;
	table->objects = base;
	table->uses = (uint8_t *)&table->objects[table->mask + 1];
	return 0;
}

void id_table_fini(struct id_table *table)
{
	if (table->objects)
		munmap((void *)table->objects, table_size(table));
	*table = (struct id_table){0};
}

uint32_t id_table_pick(struct id_table *table)
{
	const uint32_t random = arc4random();
	uint32_t slot = random & table->mask;

	while (slot < 2 || slot == table->mask || id_table_get(table, slot))
		slot = (slot + 1) & table->mask;

	if (table->uses[slot] == 0)
		table->uses[slot] = (uint8_t)(random >> 24);
	/* Zero means "never used", so that the count starts at random only once. */
	if (++table->uses[slot] == 0)
		table->uses[slot] = 1;
	return (table->uses[slot] * (table->mask + 1) + slot) & NUMBER_MASK;
}
