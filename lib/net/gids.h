/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's table of GIDs. */
#pragma once

#include "net/types.h"

/* The GIDs that a port should have, in the order in which new ones get their indices. */
struct gid_list {
	unsigned int count;
	struct port_gid gids[PORT_GIDS];
};

/* Ignores a repeat, and what is past the table's size. */
void gid_list_add(struct gid_list *list, const struct port_gid *gid);

/*
 * Makes the table hold just the list. The list's first GID takes index 0, and others that the table
 * has stay where they are. Returns whether anything changed.
 */
bool gids_update(struct port_gid table[PORT_GIDS], const struct gid_list *list);

/* The index of the first GID with this address, or -1. */
int gids_find(const struct port_gid table[PORT_GIDS], const struct ip_addr *addr);

/* The link-local address that a MAC gives (RFC 4291, appendix A), and the way back. */
struct ip_addr link_local_from_mac(const uint8_t mac[MAC_LEN]);
bool link_local_to_mac(const struct ip_addr *addr, uint8_t mac[MAC_LEN]);

static inline bool is_link_local(const struct ip_addr *addr)
{
	return addr->bytes[0] == 0xfe && (addr->bytes[1] & 0xc0) == 0x80;
}

/* Where the layout of a fresh table puts an address: IPv4, then IPv6, then link-local ones. */
enum gid_rank {
	GID_RANK_IPV4,
	GID_RANK_IPV6,
	GID_RANK_LINK_LOCAL,
	GID_RANKS
};

static inline enum gid_rank gid_rank(const struct ip_addr *addr)
{
	if (ip_is_v4(addr))
		return GID_RANK_IPV4;
	return is_link_local(addr) ? GID_RANK_LINK_LOCAL : GID_RANK_IPV6;
}
