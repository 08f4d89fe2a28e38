/* SPDX-License-Identifier: BSD-3-Clause */
/* Each address has sockets of its own, so that other addresses are free for other daemons. */
#include <errno.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <linux/sock_diag.h>

#include "net/gids.h"
#include "port/udp/udp.h"

/* The kernel cuts this down to net.core.rmem_max. */
#define RECEIVE_BUFFER (4 << 20)

/* An address or a group, with a listener for each queue that receives from it. */
struct udp_binding {
	LIST_ENTRY(udp_binding) next;
	struct port_gid gid;
	unsigned int count;
	struct udp_listener listeners[PORT_QUEUES_MAX];
};

/* None of these is vital: a kernel that lacks one is slower, or does not show ECN marks. */
static void set_options(int fd, const struct ip_addr *addr)
{
	set_option(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER);
	set_option(fd, SOL_UDP, UDP_GRO, 1);
	/* A new IPv6 address can't be bound otherwise until duplicate detection has ended. */
	set_option(fd, IPPROTO_IP, IP_FREEBIND, 1);
	/* Other daemons on this host may join the same group. */
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, ip_is_multicast(addr));
	if (ip_is_v4(addr)) {
		set_option(fd, IPPROTO_IP, IP_RECVTOS, 1);
		set_option(fd, IPPROTO_IP, IP_RECVTTL, 1);
		set_option(fd, IPPROTO_IP, IP_MULTICAST_ALL, 0);
	} else {
		set_option(fd, IPPROTO_IPV6, IPV6_RECVTCLASS, 1);
		set_option(fd, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1);
		set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_ALL, 0);
		/* RoCE peers send no UDP checksum. */
		set_option(fd, SOL_UDP, UDP_NO_CHECK6_RX, 1);
	}
}

/* The first socket shares its port only once it has it, so a second daemon is refused. */
static int add_listener(struct udp_port *self, struct udp_binding *binding, bool shared)
{
	const struct port_gid *gid = &binding->gid;
	const unsigned int queue = binding->count;
	struct udp_listener *listener = &binding->listeners[queue];
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = listener};
	union socket_address name;
	const socklen_t len = udp_socket_address(&name, &gid->addr, ROCE_UDP_PORT, gid->ifindex);
	const int fd = socket(name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return -errno;
	*listener = (struct udp_listener){fd, gid->addr, gid->vlan_id};
	binding->count++;
	set_options(fd, &gid->addr);
	if ((queue > 0 && set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) < 0) ||
	    bind(fd, &name.any, len) < 0 ||
	    (shared && set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1) < 0) ||
	    (ip_is_multicast(&gid->addr) && socket_join(fd, gid->ifindex, &gid->addr) < 0) ||
	    epoll_ctl(self->queues[queue].epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return -errno;
	return 0;
}

static uint64_t missed_by(const struct udp_binding *binding)
{
	uint64_t missed = 0;

	for (unsigned int i = 0; i < binding->count; i++) {
		uint32_t info[SK_MEMINFO_VARS] = {0};
		socklen_t len = sizeof(info);

		(void)getsockopt(binding->listeners[i].fd, SOL_SOCKET, SO_MEMINFO, info, &len);
		missed += info[SK_MEMINFO_DROPS];
	}
	return missed;
}

static void unbind(struct port *port, struct udp_binding *binding)
{
	struct udp_port *self = port->priv;

	for (unsigned int i = 0; i < binding->count; i++) {
		epoll_ctl(self->queues[i].epoll_fd, EPOLL_CTL_DEL, binding->listeners[i].fd, NULL);
		self->queues[i].unbinds++;
	}
	port_quiesce(port);
	port->queues[0].drops[PORT_RX_MISSED] += missed_by(binding);
	for (unsigned int i = 0; i < binding->count; i++)
		close(binding->listeners[i].fd);
	LIST_REMOVE(binding, next);
	free(binding);
}

static int bind_to(struct port *port, const struct port_gid *gid)
{
	/* Each socket in a group would get a copy. The engine hands one to every worker. */
	const unsigned int count = ip_is_multicast(&gid->addr) ? 1 : port->abilities.queues;
	struct udp_binding *binding = calloc(1, sizeof(*binding));
	struct udp_port *self = port->priv;
	int result = 0;

	if (!binding)
		return -ENOMEM;
	binding->gid = *gid;
	LIST_INSERT_HEAD(&self->bindings, binding, next);
	while (result == 0 && binding->count < count)
		result = add_listener(self, binding, count > 1);
	if (result)
		unbind(port, binding);
	else if (count > 1)
		udp_steer(binding->listeners[0].fd, !ip_is_v4(&gid->addr), count);
	return result;
}

/* The kernel tells equal addresses on two interfaces apart only if they are link-local. */
static bool needs_same_socket(const struct port_gid *a, const struct port_gid *b)
{
	return a->valid && b->valid && ip_equal(&a->addr, &b->addr) &&
	       (a->ifindex == b->ifindex || !is_link_local(&a->addr));
}

static struct udp_binding *find_binding(const struct udp_port *self, const struct port_gid *gid)
{
	struct udp_binding *binding;

	LIST_FOREACH(binding, &self->bindings, next)
		if (needs_same_socket(&binding->gid, gid))
			break;
	return binding;
}

static bool is_current(const struct port *port, const struct port_gid *bound)
{
	for (unsigned int i = 0; i < PORT_GIDS; i++) {
		const struct port_gid *gid = &port->state.gids[i];

		if (needs_same_socket(gid, bound) && gid->vlan_id == bound->vlan_id)
			return true;
	}
	return ip_is_multicast(&bound->addr);
}

static int explain(int result, const struct ip_addr *addr, struct error *error)
{
	char text[IP_TEXT_MAX];

	if (result == -EADDRINUSE)
		return udp_error_in_use(addr, error);
	return error_set(error, -result, "can't listen on %s, UDP port %u: %s",
			 ip_format(addr, text), ROCE_UDP_PORT, strerror(-result));
}

int udp_update_gids(struct port *port, struct error *error)
{
	struct udp_port *self = port->priv;
	struct port_gid *spare = self->tables[self->gids == self->tables[0]];
	int failure = 0;

	port_quiesce(port);
	self->gids = memcpy(spare, port->state.gids, sizeof(port->state.gids));
	for (struct udp_binding *each = LIST_FIRST(&self->bindings), *next; each; each = next) {
		next = LIST_NEXT(each, next);
		if (!is_current(port, &each->gid))
			unbind(port, each);
	}
	/* GID 0 comes last, so that an error names an address that the user knows. */
	for (unsigned int i = 1; i <= PORT_GIDS; i++) {
		const struct port_gid *gid = &port->state.gids[i % PORT_GIDS];
		const int result = gid->valid && !find_binding(self, gid) ? bind_to(port, gid) : 0;

		if (result && !failure)
			failure = explain(result, &gid->addr, error);
	}
	return failure;
}

int udp_join(struct port *port, const struct ip_addr *group)
{
	return bind_to(port, &(struct port_gid){true, *group, .ifindex = port->ifindex});
}

void udp_leave(struct port *port, const struct ip_addr *group)
{
	const struct port_gid gid = {.valid = true, .addr = *group};
	struct udp_binding *binding = find_binding(port->priv, &gid);

	if (binding)
		unbind(port, binding);
}

void udp_unbind_all(struct port *port)
{
	struct udp_port *self = port->priv;

	for (struct udp_binding *each = LIST_FIRST(&self->bindings), *next; each; each = next) {
		next = LIST_NEXT(each, next);
		unbind(port, each);
	}
}

void udp_read_drops(struct port *port, uint64_t drops[PORT_DROPS])
{
	const struct udp_port *self = port->priv;
	const struct udp_binding *binding;

	LIST_FOREACH(binding, &self->bindings, next)
		drops[PORT_RX_MISSED] += missed_by(binding);
}
