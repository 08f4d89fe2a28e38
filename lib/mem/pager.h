/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Has a client take its own page faults. Before a worker touches memory that may be absent, a
 * thread of the client faults it in, with the client's rights. The worker waits only briefly.
 */
#pragma once

#include "abi/control.h"

struct pager;

/* Returns the client's end of the socket, or a negative errno. */
int pager_create(struct pager **pager);

/* `pager` may be NULL. */
void pager_destroy(struct pager *pager);

/*
 * Returns 0; -EFAULT if the client itself could not make the access; or -EAGAIN: try later. If the
 * client has to be asked, it is for `ahead` bytes more. `generation` is that of abi/holes.h.
 */
int pager_fault_in(struct pager *pager, struct abi_fault needed, uint32_t ahead,
		   uint32_t generation);
