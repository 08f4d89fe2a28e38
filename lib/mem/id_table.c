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

int directory_init(struct directory *directory, unsigned int slot_bits)
{
	const size_t slots = (size_t)1 << slot_bits;

	directory->mask = (uint32_t)slots - 1;
	directory->objects = calloc(slots, sizeof(*directory->objects));
	directory->uses = calloc(slots, sizeof(*directory->uses));
	if (!directory->objects || !directory->uses) {
		directory_fini(directory);
		return -ENOMEM;
	}
	return 0;
}

void directory_fini(struct directory *directory)
{
	free((void *)directory->objects);
	free(directory->uses);
	*directory = (struct directory){0};
}

uint32_t directory_pick(struct directory *directory)
{
	const uint32_t random = unpredictable_number();
	uint32_t slot = random & directory->mask;

	while (slot < 2 || slot == directory->mask || directory_get(directory, slot))
		slot = (slot + 1) & directory->mask;

	if (directory->uses[slot] == 0)
		directory->uses[slot] = (uint8_t)(random >> 24);
	/* Zero is kept to mean "never used", so that the count starts at random only once. */
	if (++directory->uses[slot] == 0)
		directory->uses[slot] = 1;
	return (directory->uses[slot] * (directory->mask + 1) + slot) & NUMBER_MASK;
}
