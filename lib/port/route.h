/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's routes and neighbours. */
#pragma once

#include "port/kind.h"

/* As port_source_for(), for a destination that is not ours. */
int route_source_for(const struct port *port, const struct ip_addr *dst);

/*
 * The MAC of the next hop from `gid` to `dst`. Returns 0, -EAGAIN while the kernel is finding out,
 * or another negative errno.
 */
int route_next_hop_mac(const struct port_gid *gid, const struct ip_addr *dst, uint8_t mac[MAC_LEN]);
