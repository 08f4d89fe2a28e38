/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/route.h"

#include <errno.h>
#include <stdio.h>

#include <linux/neighbour.h>
#include <rte_common.h>

#include "net/gids.h"
#include "net/netlink.h"

#define NUD_FIXED (NUD_PERMANENT | NUD_NOARP)
#define NUD_USABLE (NUD_FIXED | NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE)

struct neighbour {
	uint16_t state;
	uint8_t mac[MAC_LEN];
};

static int take_route(const struct nlmsghdr *message, void *arg)
{
	const struct rtmsg *info = mnl_nlmsg_get_payload(message);
	const struct nlattr *ifindex = netlink_attribute(message, sizeof(*info), RTA_OIF);
	const struct nlattr *via = netlink_attribute(message, sizeof(*info), RTA_VIA);
	struct route *route = arg;

	route->type = info->rtm_type;
	route->ifindex = ifindex ? mnl_attr_get_u32(ifindex) : 0;
	netlink_get_address(netlink_attribute(message, sizeof(*info), RTA_PREFSRC), &route->source);
	netlink_get_address(netlink_attribute(message, sizeof(*info), RTA_GATEWAY),
			    &route->next_hop);
	/* A gateway of the other family. */
	if (via) {
		const struct rtvia *gateway = mnl_attr_get_payload(via);

		netlink_read_address(gateway->rtvia_addr,
				     mnl_attr_get_payload_len(via) - sizeof(*gateway),
				     &route->next_hop);
	}
	return MNL_CB_OK;
}

/* `from` may be NULL, for the kernel's own choice. */
static int get_route(const struct port_gid *from, const struct ip_addr *dst, unsigned int flags,
		     struct route *route)
{
	struct netlink_request request;
	struct rtmsg *info = netlink_begin(&request, RTM_GETROUTE, 0, sizeof(*info));

	info->rtm_family = address_family(dst);
	info->rtm_dst_len = ip_is_v4(dst) ? 32 : 128;
	info->rtm_flags = flags;
	netlink_put_address(&request, RTA_DST, dst);
	if (from) {
		info->rtm_src_len = info->rtm_dst_len;
		netlink_put_address(&request, RTA_SRC, &from->addr);
		mnl_attr_put_u32(&request.header, RTA_OIF, from->ifindex);
	}
	*route = (struct route){.next_hop = *dst};
	return netlink_talk(&request, take_route, route);
}

int route_find(const struct ip_addr *dst, struct route *route)
{
	return get_route(NULL, dst, 0, route);
}

/* Any address that only a default route leads to will do. */
unsigned int route_default_interface(void)
{
	static const char *const far_away[] = {"240.0.0.1", "2000::1"};
	struct ip_addr addr;
	struct route route;

	for (size_t i = 0; i < RTE_DIM(far_away); i++)
		if (ip_parse(far_away[i], &addr) && route_find(&addr, &route) == 0)
			return route.ifindex;
	return 0;
}

unsigned int route_named_interface(const char *argument)
{
	const int name_len = (int)strcspn(argument, ",");
	char name[IF_NAMESIZE + 1];

	(void)snprintf(name, sizeof(name), "%.*s", name_len, argument);
	return name_len ? if_nametoindex(name) : route_default_interface();
}

int route_source_for(const struct port_gid gids[PORT_GIDS], const struct ip_addr *dst,
		     bool by_socket)
{
	int found = -ENETUNREACH;
	struct route route;

	if (route_find(dst, &route) < 0)
		return -ENETUNREACH;
	for (int i = 0; i < PORT_GIDS; i++) {
		const struct port_gid *gid = &gids[i];

		if (!gid->valid ||
		    (gid->ifindex != route.ifindex && !(route.type == RTN_LOCAL && by_socket)))
			continue;
		if (ip_equal(&gid->addr, &route.source))
			return i;
		if (found < 0 && gid_rank(&gid->addr) == gid_rank(dst))
			found = i;
	}
	return found;
}

int route_check(const struct port_gid *gid, const struct ip_addr *dst)
{
	const struct port_gid anywhere = {.addr = gid->addr};
	struct route route;

	if (is_link_local(dst))
		return 0;
	if (get_route(&anywhere, dst, 0, &route) < 0 ||
	    (route.type != RTN_UNICAST && route.type != RTN_LOCAL))
		return -ENETUNREACH;
	return 0;
}

static int take_neighbour(const struct nlmsghdr *message, void *arg)
{
	const struct ndmsg *info = mnl_nlmsg_get_payload(message);
	const struct nlattr *mac = netlink_attribute(message, sizeof(*info), NDA_LLADDR);
	struct neighbour *neighbour = arg;

	if (mac && mnl_attr_get_payload_len(mac) == MAC_LEN) {
		neighbour->state = info->ndm_state;
		memcpy(neighbour->mac, mnl_attr_get_payload(mac), MAC_LEN);
	}
	return MNL_CB_OK;
}

static struct ndmsg *begin_neighbour(struct netlink_request *request, uint16_t type, uint16_t flags,
				     const struct route *route)
{
	struct ndmsg *info = netlink_begin(request, type, flags, sizeof(*info));

	info->ndm_family = address_family(&route->next_hop);
	info->ndm_ifindex = (int)route->ifindex;
	netlink_put_address(request, NDA_DST, &route->next_hop);
	return info;
}

static int get_neighbour(const struct route *route, struct neighbour *neighbour)
{
	struct netlink_request request;

	*neighbour = (struct neighbour){0};
	begin_neighbour(&request, RTM_GETNEIGH, 0, route);
	return netlink_talk(&request, take_neighbour, neighbour);
}

bool route_knows_neighbour(const struct route *route)
{
	struct neighbour neighbour;

	return get_neighbour(route, &neighbour) == 0 && (neighbour.state & NUD_USABLE);
}

static int neighbour_mac(const struct route *route, uint8_t mac[MAC_LEN])
{
	struct neighbour neighbour;
	struct netlink_request request;
	int result = get_neighbour(route, &neighbour);

	if (result < 0 && result != -ENOENT)
		return result;

	/* The kernel never sees our packets, so tell it that the entry is needed. */
	if (!(neighbour.state & (NUD_FIXED | NUD_REACHABLE))) {
		begin_neighbour(&request, RTM_NEWNEIGH, NLM_F_CREATE, route)->ndm_flags = NTF_USE;
		result = netlink_talk(&request, NULL, NULL);
	}
	if (!(neighbour.state & NUD_USABLE))
		return result < 0 ? result : -EAGAIN;
	memcpy(mac, neighbour.mac, MAC_LEN);
	return 0;
}

/* The kernel won't answer its own queries for an address on another of its interfaces. */
static bool local_mac(const struct ip_addr *dst, uint8_t mac[MAC_LEN])
{
	struct route route;
	struct link link;

	if (get_route(NULL, dst, RTM_F_FIB_MATCH, &route) < 0 || route.type != RTN_LOCAL ||
	    netlink_get_link(route.ifindex, &link) < 0 || !link.ethernet)
		return false;
	memcpy(mac, link.mac, MAC_LEN);
	return true;
}

int route_next_hop_mac(const struct port_gid *gid, const struct ip_addr *dst, uint8_t mac[MAC_LEN])
{
	struct route route = {.ifindex = gid->ifindex, .next_hop = *dst};

	if (local_mac(dst, mac))
		return 0;
	if (is_link_local(dst))
		return neighbour_mac(&route, mac);
	/* The first query rules out IPv4 addresses with no route, which count as on the link. */
	if (get_route(gid, dst, RTM_F_FIB_MATCH, &route) < 0 ||
	    get_route(gid, dst, 0, &route) < 0 || route.type != RTN_UNICAST ||
	    route.ifindex != gid->ifindex)
		return -ENETUNREACH;
	return neighbour_mac(&route, mac);
}
