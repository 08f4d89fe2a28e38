/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/static_addr.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>

#include <rte_string_fns.h>

#include "net/driver.h"
#include "net/gids.h"

#define ADDRESS_BITS 128U
#define IPV4_MAPPED_BITS 96U

/* 02:00 and an IPv4 address, or 02:06 and a hash (FNV-1a) of an IPv6 one. */
void static_addr_mac(const struct ip_addr *addr, uint8_t mac[MAC_LEN])
{
	uint32_t hash = 2166136261U;

	if (link_local_to_mac(addr, mac))
		return;
	mac[0] = 0x02;
	if (ip_is_v4(addr)) {
		mac[1] = 0x00;
		memcpy(&mac[2], &addr->bytes[12], 4);
		return;
	}
	for (size_t i = 0; i < sizeof(addr->bytes); i++)
		hash = (hash ^ addr->bytes[i]) * 16777619U;
	hash = htonl(hash);
	mac[1] = 0x06;
	memcpy(&mac[2], &hash, 4);
}

static bool holds(const struct ifaddrs *entry, const struct ip_addr *addr)
{
	struct ip_addr held;

	if (!entry->ifa_addr || !ip_from_socket(entry->ifa_addr, &held))
		return false;
	/* The loopback interface answers to all of 127/8. */
	if (ip_is_v4(addr) && ip_is_v4(&held) && held.bytes[12] == IN_LOOPBACKNET)
		return addr->bytes[12] == IN_LOOPBACKNET;
	return ip_equal(&held, addr);
}

/* Programs find a device by its interface, so name one that happens to hold the address. */
static void name_interface(struct port_gid *gid)
{
	struct ifaddrs *all;

	if (getifaddrs(&all) < 0)
		return;
	for (const struct ifaddrs *entry = all; entry && !gid->ifindex; entry = entry->ifa_next)
		if (holds(entry, &gid->addr)) {
			gid->ifindex = if_nametoindex(entry->ifa_name);
			rte_strlcpy(gid->ifname, entry->ifa_name, sizeof(gid->ifname));
		}
	freeifaddrs(all);
}

void static_addr_set_gids(struct port *port)
{
	struct gid_list list = {
		.count = 1,
		.gids = {{.valid = true, .addr = link_local_from_mac(port->state.mac)}},
	};

	for (enum gid_rank rank = 0; rank < GID_RANKS; rank++)
		for (unsigned int i = 0; i < port->config.address_count; i++) {
			struct port_gid gid = {.valid = true,
					       .addr = port->config.addresses[i].addr};

			if (gid_rank(&gid.addr) != rank)
				continue;
			name_interface(&gid);
			gid_list_add(&list, &gid);
		}
	list.gids[0].ifindex = list.gids[1].ifindex;
	memcpy(list.gids[0].ifname, list.gids[1].ifname, IF_NAMESIZE);
	gids_update(port->state.gids, &list);
}

static unsigned int bits_in_common(const struct ip_addr *a, const struct ip_addr *b)
{
	unsigned int bits = 0;

	while (bits < ADDRESS_BITS &&
	       !((a->bytes[bits / 8] ^ b->bytes[bits / 8]) & 0x80 >> bits % 8))
		bits++;
	return bits;
}

int static_addr_source_for(const struct port *port, const struct ip_addr *dst)
{
	const struct ip_addr *best = NULL;

	for (unsigned int i = 0; i < port->config.address_count; i++) {
		const struct port_prefix *prefix = &port->config.addresses[i];
		const unsigned int len = prefix->len + (ip_is_v4(dst) ? IPV4_MAPPED_BITS : 0);
		const unsigned int common = bits_in_common(&prefix->addr, dst);

		/* An address that came without a subnet reaches any peer. */
		if (ip_is_v4(&prefix->addr) != ip_is_v4(dst) ||
		    (common < len && len < ADDRESS_BITS))
			continue;
		if (!best || common > bits_in_common(best, dst))
			best = &prefix->addr;
	}
	return best ? gids_find(port->state.gids, best) : -ENETUNREACH;
}
