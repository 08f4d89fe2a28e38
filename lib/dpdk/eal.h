/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting DPDK's EAL quietly, with no privileges or huge pages unless a NIC needs them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "abi/limits.h"
#include "base/error.h"

struct eal_config {
	const char *nics[LIMIT_DEVICES]; /* on PCI or VMBus; EAL touches no others */
	unsigned int nic_count;
	/*
	 * Bytes that will be allocated. Without huge pages a pool takes whole pages for each object
	 * that is larger than one: 8 KiB for a full frame.
	 */
	size_t memory;
	char *const *arguments; /* the user's own EAL arguments */
	unsigned int argument_count;
	bool telemetry; /* open its socket, under the file prefix "uroce" */
};

/*
 * Call once, before any other use of DPDK. Shares nothing with other DPDK processes and leaves the
 * caller's CPU affinity as it was. Returns 0 or a negative errno.
 *
 * DPDK then lasts as long as the process: rte_eal_cleanup() would unmap memory that EAL's interrupt
 * thread goes on reading.
 */
int eal_start(const struct eal_config *config, struct error *error);

/* Fails as eal_start() would for lack of huge pages. It holds them for a moment to find out. */
int eal_check_memory(const struct eal_config *config, struct error *error);

/*
 * For a program's threads, which use the pools one at a time under a lock. Gives the caller mempool
 * caches, and flushes those of the previous thread so that many threads can't drain the pools.
 * `last_lcore` starts as LCORE_ID_ANY.
 */
void eal_attach_thread(unsigned int *last_lcore);
