/* SPDX-License-Identifier: BSD-3-Clause */
/* A scatter/gather list as one run of bytes. Every use checks its keys afresh. */
#pragma once

#include "mem/keys.h"

struct sgl {
	const struct key_scope *scope;
	const struct ibv_sge *list; /* the engine's own copy */
	uint32_t count;
	uint32_t rights; /* enum ibv_access_flags */
};

static inline uint64_t sgl_length(const struct sgl *sgl)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < sgl->count; i++)
		length += sgl->list[i].length;
	return length;
}

/* Checks every element that is not empty. Returns NULL if all pass. */
const struct ibv_sge *sgl_first_invalid(const struct sgl *sgl);

static inline bool sgl_is_valid(const struct sgl *sgl)
{
	return !sgl_first_invalid(sgl);
}

/*
 * Resolves as many of the `len` bytes at `offset` as lie in one element, and returns how many:
 * 0 if the list is too short or the access is refused. Only those bytes are checked, because
 * programs such as perftest post receive buffers that reach past their region.
 */
uint32_t sgl_resolve(const struct sgl *sgl, uint32_t offset, uint32_t len, struct mr_range *range);

/* True if all the bytes lie in one element, in indirect memory that is not pageable. */
static inline bool sgl_resolve_indirect(const struct sgl *sgl, uint32_t offset, uint32_t len,
					struct mr_range *range)
{
	return sgl_resolve(sgl, offset, len, range) == len && !mr_range_mapped(range) &&
	       !range->region->pageable;
}

/* Copies into our own memory. Returns 0, -EFAULT, or -EAGAIN during a page fault. */
int sgl_read(const struct sgl *sgl, uint32_t offset, uint8_t *to, uint32_t len);
