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
/* A mapping's count of references has 16 bits, and the control thread holds some. */
#define SOURCE_ATTACHED_MAX 64000U

struct source_pools {
	struct rte_mempool *filled;   /* with room for SOURCE_CHUNK bytes */
	struct rte_mempool *attached; /* with no room; SOURCE_ATTACHED_MAX at most */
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

/* The mapping through which a NIC can read these bytes of a live source, or NULL. */
static inline struct mapping *source_dma(const struct rte_mbuf *source, uint32_t offset,
					 uint32_t len)
{
	struct mapping *mapping = source->shinfo->fcb_opaque;
	struct mapping *dma = atomic_load_explicit(&mapping->dma, memory_order_acquire);
	const uintptr_t start = rte_pktmbuf_mtod(source, uintptr_t) + offset;

	return dma && mapping_range(dma, start - (uintptr_t)dma->base, len) ? dma : NULL;
}

/* Points a new mbuf at these bytes of a source. The caller sets its length. */
static inline void source_clone(struct rte_mbuf *clone, struct rte_mbuf *source, uint32_t offset,
				uint32_t len)
{
	struct mapping *dma = source_is_live(source) ? source_dma(source, offset, len) : NULL;
	uint8_t *bytes = rte_pktmbuf_mtod_offset(source, uint8_t *, offset);

	if (dma) {
		rte_mbuf_ext_refcnt_update(&dma->references, 1);
		rte_pktmbuf_attach_extbuf(clone, bytes, (uintptr_t)bytes, (uint16_t)len,
					  &dma->references);
	} else {
		rte_pktmbuf_attach(clone, source);
		clone->data_off += (uint16_t)offset;
	}
}

/* True if the program has taken the memory back, and it must not be read. */
static inline bool source_is_revoked(const struct rte_mbuf *source)
{
	return source_is_live(source) && mapping_is_revoked(source);
}
