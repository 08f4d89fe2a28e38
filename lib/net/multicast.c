/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel joins groups for us: it opens the interface's filter, and speaks IGMP and MLD. */
#include "net/multicast.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/netlink.h"

/* Each has a socket of its own, because one socket may join only twenty groups. */
struct membership {
	LIST_ENTRY(membership) next;
	struct ip_addr group;
	int fd;
};

int multicast_join(int fd, unsigned int ifindex, const struct ip_addr *group)
{
	struct ip_mreqn v4 = {.imr_ifindex = (int)ifindex};
	struct ipv6_mreq v6 = {.ipv6mr_interface = ifindex};

	memcpy(&v4.imr_multiaddr, &group->bytes[12], sizeof(v4.imr_multiaddr));
	memcpy(&v6.ipv6mr_multiaddr, group->bytes, sizeof(v6.ipv6mr_multiaddr));
	if (ip_is_v4(group))
		return setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &v4, sizeof(v4));
	return setsockopt(fd, IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP, &v6, sizeof(v6));
}

static void release(struct membership *membership)
{
	LIST_REMOVE(membership, next);
	if (membership->fd >= 0)
		close(membership->fd);
	free(membership);
}

/* The firewall is shown a group's datagrams only on interfaces that have joined it. */
static void join_on_vlans(const struct port *port, const struct membership *membership)
{
	for (const struct port_gid *gid = port->state.gids; gid < &port->state.gids[PORT_GIDS];
	     gid++)
		if (gid->valid && gid->vlan_id)
			(void)multicast_join(membership->fd, gid->ifindex, &membership->group);
}

int port_join(struct port *port, const struct ip_addr *group)
{
	struct membership *membership;
	int result;

	if (!ip_is_multicast(group))
		return -EINVAL;
	if (port->kind->join)
		return port->kind->join(port, group);
	if (!port->ifindex)
		return 0;
	membership = malloc(sizeof(*membership));
	if (!membership)
		return -ENOMEM;
	LIST_INSERT_HEAD(&port->memberships, membership, next);
	membership->group = *group;
	membership->fd = socket(address_family(group), SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (membership->fd >= 0 && multicast_join(membership->fd, port->ifindex, group) == 0) {
		join_on_vlans(port, membership);
		return 0;
	}
	result = -errno;
	release(membership);
	return result;
}

/* NULL for all groups. */
static void leave(struct port *port, const struct ip_addr *group)
{
	for (struct membership *each = LIST_FIRST(&port->memberships), *next; each; each = next) {
		next = LIST_NEXT(each, next);
		if (!group || ip_equal(&each->group, group))
			release(each);
	}
}

void port_leave(struct port *port, const struct ip_addr *group)
{
	if (port->kind->leave)
		port->kind->leave(port, group);
	else
		leave(port, group);
}

void multicast_leave_all(struct port *port)
{
	leave(port, NULL);
}
