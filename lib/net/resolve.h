/* SPDX-License-Identifier: BSD-3-Clause */
/* From a destination to the source GID and the next hop's MAC. */
#pragma once

#include "net/types.h"

struct port_lookup;

/* `error` is 0, or a negative errno as Linux would give: -ENETUNREACH, -ETIMEDOUT. */
typedef void port_resolved_fn(void *arg, int error, const uint8_t mac[MAC_LEN]);

/*
 * Finds the MAC of the next hop from one of our GIDs to `dst`, which may be a group or one of our
 * own addresses. `done` is called once, within about `timeout_ms`, and never from within this call.
 * Returns NULL when out of memory.
 */
struct port_lookup *port_resolve(struct port *port, unsigned int gid_index,
				 const struct ip_addr *dst, unsigned int timeout_ms,
				 port_resolved_fn *done, void *arg);

/* Only before `done` has been called. */
void port_resolve_cancel(struct port_lookup *lookup);

/* The index of the GID to use towards `dst`, or -ENETUNREACH if no route leaves by this port. */
int port_source_for(struct port *port, const struct ip_addr *dst);
