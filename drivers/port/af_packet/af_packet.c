/* SPDX-License-Identifier: BSD-3-Clause */
/* A kernel interface, shared with the host: we take UDP port 4791 and leave all else as it is. */
#include <errno.h>
#include <stdio.h>
#include <sys/un.h>

#include <linux/if_packet.h>

#include "net/interface.h"
#include "net/netlink.h"
#include "net/port.h"
#include "port/af_packet/socket.h"
#include "port/firewall/firewall.h"

#define FANOUT_MODE_SHIFT 16

struct af_packet {
	struct packet_socket sockets[PORT_QUEUES_MAX];
	unsigned int socket_count;
	int claim;
	uint64_t missed; /* by the kernel */
	struct firewall *firewall;
};

static int af_packet_check(const struct port_config *config __rte_unused, const char *name,
			   struct error *error)
{
	const unsigned int ifindex = if_nametoindex(name);
	struct link link;

	if (!ifindex || netlink_get_link(ifindex, &link) < 0)
		return error_set(error, ENODEV,
				 "there is no interface named '%s'; `ip link` lists them", name);
	if (!link.ethernet)
		return error_set(error, EINVAL,
				 "%s is not an Ethernet interface; name one, or use `--port loop`",
				 name);
	return interface_check_rights("an af_packet port", true, error);
}

/* Two engines would both answer each packet. Abstract names belong to the network namespace. */
static int claim_interface(struct port *port, const char *name, struct error *error)
{
	struct af_packet *self = port->priv;
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	(void)snprintf(&address.sun_path[1], sizeof(address.sun_path) - 1, INTERFACE_CLAIM,
		       port->ifindex);
	self->claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (self->claim >= 0 &&
	    bind(self->claim, (struct sockaddr *)&address, sizeof(address)) == 0)
		return 0;
	if (errno != EADDRINUSE)
		return error_set(error, errno, "can't open a socket: %s", strerror(errno));
	return error_set(error, EBUSY,
			 "another uroce device is using %s; stop its daemon, or add a macvlan "
			 "interface for this one",
			 name);
}

/* The kernel spreads flows over the sockets of a group, whose number the first of them asks for. */
static int fan_out(const struct af_packet *self)
{
	const int first = self->sockets[0].fd;
	int group = (PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_UNIQUEID) << FANOUT_MODE_SHIFT;
	socklen_t len = sizeof(group);

	if (set_option(first, SOL_PACKET, PACKET_FANOUT, group) < 0 ||
	    getsockopt(first, SOL_PACKET, PACKET_FANOUT, &group, &len) < 0)
		return -errno;
	for (unsigned int i = 1; i < self->socket_count; i++)
		if (set_option(self->sockets[i].fd, SOL_PACKET, PACKET_FANOUT, group) < 0)
			return -errno;
	return 0;
}

static int open_sockets(struct port *port, const char *name, struct error *error)
{
	struct af_packet *self = port->priv;
	int result = 0;

	for (unsigned int i = 0; result == 0 && i < port->abilities.queues; i++) {
		result = packet_socket_open(&self->sockets[self->socket_count++], port->ifindex,
					    port->queues[i].drops);
		port->queues[i].wake_fd = self->sockets[i].fd;
	}
	if (result)
		return error_set(error, -result, "can't open a packet socket on %s: %s", name,
				 strerror(-result));
	result = self->socket_count > 1 ? fan_out(self) : 0;
	if (result)
		return error_set(error, -result,
				 "can't share %s among workers (%s); bring it up first", name,
				 strerror(-result));
	return 0;
}

static int af_packet_open(struct port *port, const char *name, struct error *error)
{
	struct af_packet *self = port->priv;
	int result;

	port->ifindex = if_nametoindex(name);
	port->abilities.chains = true;
	port->abilities.reaches_mapped = true;

	result = claim_interface(port, name, error);
	if (result == 0)
		result = port_make_pool(port, false, error);
	if (result == 0)
		result = firewall_open(port, &self->firewall, error);
	if (result == 0)
		result = open_sockets(port, name, error);
	if (result == 0)
		port_set_link(port, true);
	return result;
}

static void af_packet_close(struct port *port)
{
	struct af_packet *self = port->priv;

	firewall_close(self->firewall);
	for (unsigned int i = 0; i < self->socket_count; i++)
		packet_socket_close(&self->sockets[i]);
	close_fd(&self->claim);
}

static uint16_t af_packet_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
				  uint16_t room)
{
	struct af_packet *self = port->priv;

	return packet_socket_receive(&self->sockets[queue], port->pool, frames, room);
}

static uint16_t af_packet_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
				   uint16_t count)
{
	struct af_packet *self = port->priv;

	return packet_socket_transmit(&self->sockets[queue], frames, count);
}

static void af_packet_read_drops(struct port *port, uint64_t drops[PORT_DROPS])
{
	struct af_packet *self = port->priv;

	for (unsigned int i = 0; i < self->socket_count; i++)
		self->missed += packet_socket_take_missed(&self->sockets[i]);
	drops[PORT_RX_MISSED] += self->missed;
}

static int af_packet_update_gids(struct port *port, struct error *error)
{
	return firewall_update_gids(((struct af_packet *)port->priv)->firewall, error);
}

static void af_packet_resolved(struct port *port, const struct ip_addr *src,
			       const struct ip_addr *dst)
{
	firewall_announce(((struct af_packet *)port->priv)->firewall, src, dst);
}

const struct port_ops af_packet_ops = {
	.priv_size = sizeof(struct af_packet),
	.check = af_packet_check,
	.open = af_packet_open,
	.close = af_packet_close,
	.read_drops = af_packet_read_drops,
	.update_gids = af_packet_update_gids,
	.resolved = af_packet_resolved,
	.receive = af_packet_receive,
	.transmit = af_packet_transmit,
};
