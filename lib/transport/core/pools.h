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

/* How much of DPDK's memory pools_create() takes. */
size_t pools_memory(unsigned int workers);

/* Returns 0 or -ENOMEM. */
int pools_create(struct pools *pools, unsigned int workers);
void pools_destroy(struct pools *pools);

/* How many buffers are taken. Exact only while no worker takes or frees one. */
unsigned int pools_in_use(const struct pools *pools);
