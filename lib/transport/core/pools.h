/* SPDX-License-Identifier: BSD-3-Clause */
/* The transport's mbuf pools. They are separate and capped, so that data never starves an ACK. */
#pragma once

#include "mem/source.h"

/* Holds any frame without a payload, and a CM message. */
#define SMALL_FRAME_MAX 384

struct pools {
	struct source_pools sources;
	struct rte_mempool *small_frames;
	struct rte_mempool *large_frames;
};

struct pool_needs {
	unsigned int workers;
	unsigned int descriptors; /* in all the transmit rings, which keep what they have sent */
};

/* How much of DPDK's memory pools_create() takes. */
size_t pools_memory(struct pool_needs needs);

/* Takes it on the NUMA node if it can. Returns 0 or -ENOMEM. */
int pools_create(struct pools *pools, struct pool_needs needs, int node);
void pools_destroy(struct pools *pools);

/* How many buffers are taken. Exact only while no worker takes or frees one. */
unsigned int pools_in_use(const struct pools *pools);
