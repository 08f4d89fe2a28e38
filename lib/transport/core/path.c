/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/core/path.h"

#define DEFAULT_HOP_LIMIT 64
#define PRIORITY_MASK 7U

int link_find_gid(const struct link *link, const struct ip_addr *addr, uint16_t vlan_tci)
{
	for (unsigned int i = 0; i < link->gid_count; i++) {
		const struct link_gid *gid = &link->gids[i];

		if (gid->valid && gid->vlan_id == (vlan_tci & VLAN_ID_MASK) &&
		    ip_equal(&gid->addr, addr))
			return (int)i;
	}
	return -1;
}

/*
 * Programs written for InfiniBand give 0, which no IP host may send, or 1, as the pingpongs do.
 * They cross routers on Linux, which replaces a unicast hop limit with the route's.
 */
static uint8_t hop_limit(const struct abi_address *address)
{
	const struct ip_addr dst = ip_from_gid(address->dgid);
	const uint8_t least = ip_is_multicast(&dst) ? 1 : 2;

	return address->hop_limit < least ? DEFAULT_HOP_LIMIT : address->hop_limit;
}

bool path_init(struct path *path, const struct link *link, const struct abi_address *address,
	       uint32_t local_qpn, uint32_t remote_qpn)
{
	const struct link_gid *gid = &link->gids[address->sgid_index % LIMIT_GIDS];
	struct route route = {
		.src = gid->addr,
		.dst = ip_from_gid(address->dgid),
		.src_port = udp_source_port(address->flow_label, local_qpn, remote_qpn),
		.flow_label = address->flow_label,
		.traffic_class = address->traffic_class,
		.hop_limit = hop_limit(address),
	};

	if (address->sgid_index >= link->gid_count || !gid->valid ||
	    ip_is_v4(&route.src) != ip_is_v4(&route.dst))
		return false;

	path->src = route.src;
	path->dst = route.dst;
	path->local = link_find_gid(link, &route.dst, gid->vlan_id) >= 0;

	memcpy(route.src_mac, link->mac, MAC_LEN);
	memcpy(route.dst_mac, address->dmac, MAC_LEN);
	if (gid->vlan_id)
		route.vlan_tci = (uint16_t)((address->sl & PRIORITY_MASK) << VLAN_PRIORITY_SHIFT |
					    gid->vlan_id);
	route.offload_checksum = link->fills_checksum && !path->local;
	underlay_init(&path->underlay, &route);
	return true;
}
