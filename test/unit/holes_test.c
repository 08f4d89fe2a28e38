/* SPDX-License-Identifier: BSD-3-Clause */
/* A region's holes and the tree of regions, each against a plain array. */
#include <stdlib.h>

#include "abi/holes.h"
#include "client/memory/interval_tree.h"
#include "sim/random.h"
#include "support/unit.h"

#define UNITS 48
#define NODES 200

static struct abi_hole random_range(uint64_t *random, uint32_t longest)
{
	const uint32_t start = random_below(random, UNITS - longest);

	return (struct abi_hole){.start = start, .end = start + 1 + random_below(random, longest)};
}

/* A list that overflows may forbid more than it must, but never less. */
static void follow_changes(uint64_t random, uint64_t region_length, bool exact)
{
	struct abi_holes *holes = calloc(1, abi_holes_size(region_length));
	uint32_t kinds[UNITS] = {0};

	for (int step = 0; step < 30; step++) {
		struct abi_hole change = random_range(&random, 8);
		const bool relaxes = random_below(&random, 2);

		change.kind = random_below(&random, ABI_HOLE_UNMAPPED + 1);
		abi_holes_update(holes, region_length, &change, relaxes);
		assert_false(exact && abi_holes_update(holes, region_length, &change, relaxes));
		for (uint64_t i = change.start; i < change.end; i++) {
			if (kinds[i] != ABI_HOLE_UNMAPPED && (relaxes || change.kind > kinds[i]))
				kinds[i] = change.kind;
		}
		for (uint32_t i = 0; i < 2 * UNITS; i++) {
			const bool write = i % 2;
			const bool must =
				kinds[i / 2] > (write ? ABI_HOLE_NONE : ABI_HOLE_READ_ONLY);
			const bool does = abi_holes_forbid(holes, region_length, i / 2, 1, write);

			assert_true(exact ? does == must : does >= must);
		}
	}
	free(holes);
}

static void holes_forbid_what_was_taken_back(void **state __attribute__((unused)))
{
	for (uint64_t seed = 0; seed < 1000; seed++) {
		follow_changes(seed, UINT32_MAX, true);
		follow_changes(seed, 4096, false);
	}
}

static bool count_one(struct interval *node __attribute__((unused)), void *count)
{
	++*(int *)count;
	return false;
}

static void a_search_finds_every_overlap(void **state __attribute__((unused)))
{
	struct interval nodes[NODES] = {0}, *root = NULL;
	uint64_t random = 1;

	for (int step = 0; step < 20000; step++) {
		struct interval *node = &nodes[random_below(&random, NODES)];
		struct abi_hole range = random_range(&random, 16);
		int found = 0, expected = 0;

		if (node->end) {
			root = interval_remove(root, node);
			node->end = 0;
		} else {
			*node = (struct interval){.start = range.start, .end = range.end};
			root = interval_insert(root, node);
		}
		range = random_range(&random, 4);
		for (int i = 0; i < NODES; i++)
			expected += nodes[i].start < range.end && nodes[i].end > range.start;
		interval_search(root, range.start, range.end, count_one, &found);
		assert_int_equal(found, expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(holes_forbid_what_was_taken_back),
		cmocka_unit_test(a_search_finds_every_overlap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
