/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Has a client take its own page faults. Before a worker touches memory that may be absent, a
 * thread of the client faults it in, with the client's rights. The worker waits only briefly.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pager;

/* Returns the client's end of the socket, or a negative errno. */
int pager_create(struct pager **pager);

/* `pager` may be NULL. */
void pager_destroy(struct pager *pager);

/* Returns 0; -EFAULT if the client itself could not make the access; or -EAGAIN: try later. */
int pager_fault_in(struct pager *pager, uint64_t address, uint32_t len, bool write);
