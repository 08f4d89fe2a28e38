/* SPDX-License-Identifier: BSD-3-Clause */
/* What all hosts share, one after another: DPDK, its pools, and the way to our own memory. */
#pragma once

#include "base/error.h"
#include "transport/modify_qp.h"

struct machine {
	struct pools pools;
	struct transport transport;
	struct key_table keys;
	struct address_space space; /* our own */
	struct domain domain;
	struct region everything; /* for local buffers */
	bool has_eal;
};

/* Starts DPDK, so once in a process. Call machine_stop() even if it fails. */
int machine_start(struct machine *machine, struct error *error);
void machine_stop(struct machine *machine);
