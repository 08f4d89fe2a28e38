/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/source.h"

#include <errno.h>

/* An external buffer's length has 16 bits. */
#define ATTACH_MAX (8 * SOURCE_CHUNK)

static int attach(struct rte_mempool *pool, const struct mr_range *range, uint32_t len,
		  struct rte_mbuf **source)
{
	struct rte_mbuf_ext_shared_info *references = &range->region->mapping->references;
	uint8_t *bytes = mr_range_mapped(range);

	*source = rte_pktmbuf_alloc(pool);
	if (!*source)
		return -ENOBUFS;
	rte_mbuf_ext_refcnt_update(references, 1);
	rte_pktmbuf_attach_extbuf(*source, bytes, (uintptr_t)bytes, (uint16_t)len, references);
	rte_pktmbuf_append(*source, (uint16_t)len);
	return 1;
}

/* One system call fills them all. */
static int fill(struct rte_mempool *pool, const struct mr_range *range, uint32_t len,
		struct rte_mbuf **sources)
{
	const uint32_t count = (len + SOURCE_CHUNK - 1) / SOURCE_CHUNK;
	const int error = mr_range_fault_in(range, len, 0, false);
	struct iovec pieces[SOURCE_BURST];

	if (error)
		return error;
	if (rte_pktmbuf_alloc_bulk(pool, sources, count) != 0)
		return -ENOBUFS;
	for (uint32_t i = 0; i < count; i++) {
		pieces[i].iov_len = RTE_MIN(SOURCE_CHUNK, len - i * SOURCE_CHUNK);
		pieces[i].iov_base = rte_pktmbuf_append(sources[i], (uint16_t)pieces[i].iov_len);
	}
	if (address_space_read(mr_range_space(range), mr_range_address(range), len, pieces, count))
		return (int)count;
	rte_pktmbuf_free_bulk(sources, count);
	return -EFAULT;
}

/* For a chunk that spans elements of the list. */
static int gather(struct rte_mempool *pool, const struct sgl *sgl, uint32_t offset, uint32_t len,
		  struct rte_mbuf **source)
{
	int error;

	*source = rte_pktmbuf_alloc(pool);
	if (!*source)
		return -ENOBUFS;
	error = sgl_read(sgl, offset, (uint8_t *)rte_pktmbuf_append(*source, (uint16_t)len), len);
	if (!error)
		return 1;
	rte_pktmbuf_free(*source);
	return error;
}

int source_get(const struct source_pools *pools, const struct sgl *sgl, uint32_t offset,
	       uint32_t len, struct rte_mbuf **sources)
{
	struct mr_range range;
	uint32_t run = sgl_resolve(sgl, offset, len, &range);

	if (!run)
		return -EFAULT;
	if (run < len)
		run -= run % SOURCE_CHUNK;
	if (!run)
		return gather(pools->filled, sgl, offset, RTE_MIN(len, SOURCE_CHUNK), sources);
	if (mr_range_mapped(&range))
		return attach(pools->attached, &range, RTE_MIN(run, ATTACH_MAX), sources);
	return fill(pools->filled, &range, RTE_MIN(run, SOURCE_BURST * SOURCE_CHUNK), sources);
}
