/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting DPDK's environment quietly, with no privileges and no huge pages where none are needed.
 */
#pragma once

#include <stddef.h>

#include "port/error.h"
#include "port/port.h"

struct eal_config {
	const struct port_config *ports; /* all that will be opened; may be none */
	unsigned int port_count;
	size_t memory; /* bytes that the caller will allocate, beside what the ports need */
	char *const *arguments; /* the user's own EAL arguments */
	unsigned int argument_count;
};

/*
 * Call once, before any other use of DPDK. Prints nothing, shares nothing with other DPDK
 * processes and leaves the caller's CPU affinity as it was. Returns 0 or a negative errno.
 */
int eal_start(const struct eal_config *config, struct error *error);

void eal_stop(void);
