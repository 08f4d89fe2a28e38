/* SPDX-License-Identifier: BSD-3-Clause */
/* What an incoming RDMA FLUSH asks for (IBTA volume 1, annex 19). */
#pragma once

#include "abi/queue.h"
#include "wire/packet.h"

struct flush {
	uint32_t rights; /* that its placement types need; 0 if the FETH has a reserved value */
	struct ibv_sge range; /* of no bytes for a whole region */
};

static inline struct flush flush_of(const struct headers *headers)
{
	const uint32_t placement = headers->immediate & FETH_PLACEMENT_MASK;
	const uint32_t level = headers->immediate >> FETH_SELECTIVITY_SHIFT & FETH_SELECTIVITY_MASK;
	struct flush flush = {
		.range = {headers->va, level == ABI_FLUSH_MR ? 0 : headers->length, headers->rkey},
	};

	if (level <= ABI_FLUSH_MR && !(placement & ~(ABI_FLUSH_GLOBAL | ABI_FLUSH_PERSISTENT)))
		flush.rights = (placement & ABI_FLUSH_GLOBAL ? ABI_ACCESS_FLUSH_GLOBAL : 0) |
			       (placement & ABI_FLUSH_PERSISTENT ? ABI_ACCESS_FLUSH_PERSISTENT : 0);
	return flush;
}
