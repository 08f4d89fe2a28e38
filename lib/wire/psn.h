/* SPDX-License-Identifier: BSD-3-Clause */
/* Packet sequence numbers count modulo 2^24. Compare them only through these functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PSN_MASK 0xffffffU
/* The most PSNs that may be outstanding: a 2 GiB READ at the smallest MTU. */
#define PSN_WINDOW (1U << 23)

static inline uint32_t psn_add(uint32_t psn, uint32_t count)
{
	return (psn + count) & PSN_MASK;
}

static inline uint32_t psn_previous(uint32_t psn)
{
	return (psn - 1) & PSN_MASK;
}

/* How many steps forward lead from `from` to `to`. */
static inline uint32_t psn_distance(uint32_t from, uint32_t to)
{
	return (to - from) & PSN_MASK;
}

/* True when `psn` is one of the PSN_WINDOW numbers that precede `reference`. */
static inline bool psn_before(uint32_t psn, uint32_t reference)
{
	return psn_distance(reference, psn) >= PSN_WINDOW;
}
