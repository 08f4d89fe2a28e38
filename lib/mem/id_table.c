/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/id_table.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

#define NUMBER_MASK 0xffffffU

uint32_t unpredictable_number(void)
{
	uint32_t number = 0;

	while (getrandom(&number, sizeof(number), 0) < 0 && errno == EINTR)
		continue;
	return number;
}

int id_table_init(struct id_table *table, unsigned int slot_bits)
{
	const size_t slots = (size_t)1 << slot_bits;

	table->mask = (uint32_t)slots - 1;
	table->objects = calloc(slots, sizeof(*table->objects));
	table->uses = calloc(slots, sizeof(*table->uses));
	if (!table->objects || !table->uses) {
		id_table_fini(table);
		return -ENOMEM;
	}
	return 0;
}

void id_table_fini(struct id_table *table)
{
	free((void *)table->objects);
	free(table->uses);
	*table = (struct id_table){0};
}

uint32_t id_table_pick(struct id_table *table)
{
	const uint32_t random = unpredictable_number();
	uint32_t slot = random & table->mask;

	while (slot < 2 || slot == table->mask || id_table_get(table, slot))
		slot = (slot + 1) & table->mask;

	if (table->uses[slot] == 0)
		table->uses[slot] = (uint8_t)(random >> 24);
	/* Zero is kept to mean "never used", so that the count starts at random only once. */
	if (++table->uses[slot] == 0)
		table->uses[slot] = 1;
	return (table->uses[slot] * (table->mask + 1) + slot) & NUMBER_MASK;
}
