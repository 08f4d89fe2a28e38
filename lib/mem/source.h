/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Source mbufs: registered memory in the form that the transport sends from. For mapped memory one
 * is an external buffer attached to the region itself; for indirect memory it is filled once.
 */
#pragma once

#include <rte_mbuf.h>

#include "mem/mapping.h"
#include "mem/sgl.h"

/* Every path MTU divides this, so no packet straddles two source mbufs. */
#define SOURCE_CHUNK 4096U
#define SOURCE_BURST 32U

struct source_pools {
	struct rte_mempool *filled; /* with room for SOURCE_CHUNK bytes */
	/* With no room. Fewer than 65,535, or a mapping's 16-bit reference count could wrap. */
	struct rte_mempool *attached;
};

/*
 * Gets up to SOURCE_BURST mbufs for the start of the `len` bytes at `offset`. Each holds a multiple
 * of SOURCE_CHUNK unless it ends the range. Returns how many; -ENOBUFS when the pool is dry or
 * -EAGAIN during a page fault, which both pass; or -EFAULT when the access is refused.
 */
int source_get(const struct source_pools *pools, const struct sgl *sgl, uint32_t offset,
	       uint32_t len, struct rte_mbuf **sources);

/* True if the program can change the bytes while we hold the mbuf. */
static inline bool source_is_live(const struct rte_mbuf *source)
{
	return RTE_MBUF_HAS_EXTBUF(source);
}

/* True if the program has taken the memory back, and it must not be read. */
static inline bool source_is_revoked(const struct rte_mbuf *source)
{
	return source_is_live(source) && mapping_is_revoked(source);
}
