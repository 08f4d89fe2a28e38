/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns an address vector into Ethernet, IP and UDP headers. */
#pragma once

#include "abi/limits.h"
#include "abi/queue.h"
#include "wire/packet.h"

struct link_gid {
	bool valid;
	uint16_t vlan_id;
	struct ip_addr addr;
};

/* What the transport knows of its port. */
struct link {
	uint8_t mac[MAC_LEN];
	uint32_t roce_mtu;
	uint64_t bits_per_second;
	uint64_t icrc_good_flag; /* in the `ol_flags` of frames that the port has checked, or 0 */
	uint16_t tx_burst;	 /* see struct port_abilities */
	bool chains;		 /* frames may have several mbufs */
	bool reaches_mapped;	 /* the port can send from mbufs attached to a region */
	bool fills_checksum;
	bool lacks_xrceth_room; /* in an IPv6 packet of `roce_mtu` bytes */
	unsigned int gid_count; /* none beyond it is valid */
	struct link_gid gids[LIMIT_GIDS];
};

struct path {
	struct underlay underlay;
	struct ip_addr src;
	struct ip_addr dst;
	bool local; /* leads to this device, so frames are looped back before the port */
};

/* The index of the GID with this address and VLAN, or -1. */
int link_find_gid(const struct link *link, const struct ip_addr *addr, uint16_t vlan_tci);

/* Returns false unless the address names a valid GID of its own family. */
bool path_init(struct path *path, const struct link *link, const struct abi_address *address,
	       uint32_t local_qpn, uint32_t remote_qpn);
