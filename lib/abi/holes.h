/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A hole is a part of a region that the engine must not touch. A client makes one before it unmaps
 * or protects registered memory.
 *
 * The client may be inside malloc() then, so nothing here goes through the control thread. It
 * publishes a new list of holes, and waits for every round that may have read the old one to end.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define ABI_HOLES_MAX 64U

/* Each kind forbids more than the one before it. Only ABI_HOLE_UNMAPPED is permanent. */
enum abi_hole_kind {
	ABI_HOLE_NONE,
	ABI_HOLE_READ_ONLY,
	ABI_HOLE_NO_ACCESS,
	ABI_HOLE_UNMAPPED,
};

/* A range of the client's addresses. */
struct abi_hole {
	uint64_t start;
	uint64_t end;
	uint32_t kind; /* enum abi_hole_kind */
};

/* Two lists in order of address: the current one, and the one that the client writes next. */
struct abi_holes {
	_Atomic uint32_t state; /* the current list's length times two, plus its column */
	/* Changes with the mappings of pageable memory, so that the pager is asked again. */
	_Atomic uint32_t generation;
	struct abi_hole lists[][2];
};

/* A worker's progress, which clients map read-only. */
struct abi_rounds {
	_Atomic uint64_t sequence; /* odd during a round */
	_Atomic uint64_t thread;   /* the pthread_t that runs it, if the engine is in a program */
};

static inline uint32_t abi_holes_capacity(uint64_t region_length)
{
	const uint64_t pages = region_length / 4096 + 2;

	return pages < ABI_HOLES_MAX ? (uint32_t)pages : ABI_HOLES_MAX;
}

static inline uint64_t abi_holes_size(uint64_t region_length)
{
	return sizeof(struct abi_holes) +
	       sizeof(struct abi_hole[2]) * abi_holes_capacity(region_length);
}

/* `holes` may be NULL. */
static inline bool abi_holes_exist(const struct abi_holes *holes)
{
	return __builtin_expect(holes && atomic_load(&holes->state) > 1, false);
}

/* True if a hole is in the way of this access. */
bool abi_holes_forbid(const struct abi_holes *holes, uint64_t region_length, uint64_t address,
		      uint64_t len, bool write);

/*
 * Publishes the list with `change` in it, or returns false if that makes no difference. A stricter
 * hole stays unless the change `relaxes`. In a full list the last hole grows to cover the others.
 */
bool abi_holes_update(struct abi_holes *holes, uint64_t region_length,
		      const struct abi_hole *change, bool relaxes);
