/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel joins groups for us: it opens the interface's filter, and speaks IGMP and MLD. */
#include "net/multicast.h"

#include <errno.h>
#include <stdlib.h>

#include "net/driver.h"
#include "net/socket.h"

/* Each has a socket of its own, because one socket may join only twenty groups. */
struct membership {
	LIST_ENTRY(membership) next;
	struct ip_addr group;
	int fd;
};

static void release(struct membership *membership)
{
	LIST_REMOVE(membership, next);
	close_fd(&membership->fd);
	free(membership);
}

/* The firewall is shown a group's datagrams only on interfaces that have joined it. */
static void join_on_vlans(const struct port *port, const struct membership *membership)
{
	for (const struct port_gid *gid = port->state.gids; gid < &port->state.gids[PORT_GIDS];
	     gid++)
		if (gid->valid && gid->vlan_id)
			(void)socket_join(membership->fd, gid->ifindex, &membership->group);
}

int port_join(struct port *port, const struct ip_addr *group)
{
	struct membership *membership;
	int result;

	if (!ip_is_multicast(group))
		return -EINVAL;
	if (port->ops->join)
		return port->ops->join(port, group);
	if (!port->ifindex)
		return 0;
	membership = malloc(sizeof(*membership));
	if (!membership)
		return -ENOMEM;
	LIST_INSERT_HEAD(&port->memberships, membership, next);
	membership->group = *group;
	membership->fd = socket(address_family(group), SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (membership->fd >= 0 && socket_join(membership->fd, port->ifindex, group) == 0) {
		join_on_vlans(port, membership);
		return 0;
	}
	result = -errno;
	release(membership);
	return result;
}

void port_leave(struct port *port, const struct ip_addr *group)
{
	struct membership *each = LIST_FIRST(&port->memberships);

	while (each && !ip_equal(&each->group, group))
		each = LIST_NEXT(each, next);
	if (each)
		release(each);
	if (port->ops->leave)
		port->ops->leave(port, group);
}
