/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's routes and neighbours. */
#pragma once

#include "net/types.h"

struct route {
	uint8_t type;
	unsigned int ifindex;
	struct ip_addr source;
	struct ip_addr next_hop;
};

/* The route that the kernel would take. Returns 0 or a negative errno. */
int route_find(const struct ip_addr *dst, struct route *route);

/* The index of the interface of the default route, for IPv4 or else IPv6. 0 if there is none. */
unsigned int route_default_interface(void);

/* The index of the interface in "[IFACE][,OPTION]...", by default the above. 0 if there is none. */
unsigned int route_named_interface(const char *argument);

/* Whether the kernel has a MAC for the route's next hop. It is not asked to find one. */
bool route_knows_neighbour(const struct route *route);

/* As port_source_for(). With `by_socket`, this host's other addresses are reached from any GID. */
int route_source_for(const struct port_gid gids[PORT_GIDS], const struct ip_addr *dst,
		     bool by_socket);

/* Returns 0 if a socket can send from `gid` to `dst`, and else -ENETUNREACH. */
int route_check(const struct port_gid *gid, const struct ip_addr *dst);

/*
 * The MAC of the next hop from `gid` to `dst`. Returns 0, -EAGAIN while the kernel is finding out,
 * or another negative errno.
 */
int route_next_hop_mac(const struct port_gid *gid, const struct ip_addr *dst, uint8_t mac[MAC_LEN]);
