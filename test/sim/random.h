/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded random numbers (SplitMix64), so that a seed reproduces a whole run. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
	uint64_t mixed = *state += 0x9e3779b97f4a7c15ULL;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL;
	return mixed ^ mixed >> 31;
}

static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
	return (uint32_t)((random_next(state) >> 32) * bound >> 32);
}

static inline bool random_chance(uint64_t *state, double probability)
{
	return probability > 0 && (double)(random_next(state) >> 11) * 0x1p-53 < probability;
}
