/* SPDX-License-Identifier: BSD-3-Clause */
/* The bytes of a frame that are still to be read. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct span {
	const uint8_t *at;
	uint32_t len;
};

/* Returns the next `len` bytes and moves past them, or NULL if there are fewer. */
static inline const uint8_t *span_take(struct span *span, uint32_t len)
{
	if (len > span->len)
		return NULL;
	span->at += len;
	span->len -= len;
	return span->at - len;
}

static inline void span_limit(struct span *span, uint32_t len)
{
	if (len < span->len)
		span->len = len;
}

/* Adds a word to a hash. The high bits of the result are the well mixed ones. */
static inline uint64_t hash_add(uint64_t hash, uint64_t word)
{
	return (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15 + 1;
}
