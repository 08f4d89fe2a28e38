/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/gids.h"

#define LOCAL_BIT 0x02

static bool same_gid(const struct port_gid *a, const struct port_gid *b)
{
	return a->valid == b->valid && ip_equal(&a->addr, &b->addr) && a->vlan_id == b->vlan_id;
}

static int index_of(const struct port_gid *gids, unsigned int count, const struct port_gid *gid)
{
	for (unsigned int i = 0; i < count; i++)
		if (same_gid(&gids[i], gid))
			return (int)i;
	return -1;
}

void gid_list_add(struct gid_list *list, const struct port_gid *gid)
{
	if (list->count < PORT_GIDS && index_of(list->gids, list->count, gid) < 0)
		list->gids[list->count++] = *gid;
}

bool gids_update(struct port_gid table[PORT_GIDS], const struct gid_list *list)
{
	static const struct port_gid vacant;
	struct port_gid next[PORT_GIDS] = {list->gids[0]};
	bool changed = false;

	/* GID 0 may repeat another GID, so only the others are matched. */
	for (unsigned int i = 1; i < list->count; i++) {
		const int index = index_of(&table[1], PORT_GIDS - 1, &list->gids[i]);

		if (index >= 0)
			next[1 + index] = list->gids[i];
	}
	for (unsigned int i = 1; i < list->count; i++)
		if (index_of(&next[1], PORT_GIDS - 1, &list->gids[i]) < 0)
			next[1 + index_of(&next[1], PORT_GIDS - 1, &vacant)] = list->gids[i];

	for (unsigned int i = 0; i < PORT_GIDS; i++) {
		changed |= !same_gid(&table[i], &next[i]) || table[i].ifindex != next[i].ifindex ||
			   strcmp(table[i].ifname, next[i].ifname) != 0;
		table[i] = next[i];
	}
	return changed;
}

int gids_find(const struct port_gid table[PORT_GIDS], const struct ip_addr *addr)
{
	for (int i = 0; i < PORT_GIDS; i++)
		if (table[i].valid && ip_equal(&table[i].addr, addr))
			return i;
	return -1;
}

struct ip_addr link_local_from_mac(const uint8_t mac[MAC_LEN])
{
	struct ip_addr addr = {.bytes = {0xfe, 0x80, [11] = 0xff, [12] = 0xfe}};

	memcpy(&addr.bytes[8], mac, 3);
	memcpy(&addr.bytes[13], &mac[3], 3);
	addr.bytes[8] ^= LOCAL_BIT;
	return addr;
}

bool link_local_to_mac(const struct ip_addr *addr, uint8_t mac[MAC_LEN])
{
	if (!is_link_local(addr) || addr->bytes[11] != 0xff || addr->bytes[12] != 0xfe)
		return false;
	memcpy(mac, &addr->bytes[8], 3);
	memcpy(&mac[3], &addr->bytes[13], 3);
	mac[0] ^= LOCAL_BIT;
	return true;
}
