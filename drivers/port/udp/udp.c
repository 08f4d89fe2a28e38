/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/udp/udp.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <rte_mbuf_dyn.h>

#include "net/route.h"
#include "port/ethdev/ethdev.h"

#define NO_CHECKSUM_OPTION ",checksum=0"

unsigned int udp_interface(const char *argument)
{
	const int name_len = (int)strcspn(argument, ",");
	char name[IF_NAMESIZE + 1];

	(void)snprintf(name, sizeof(name), "%.*s", name_len, argument);
	return name_len ? if_nametoindex(name) : route_default_interface();
}

/* `argument` is [IFACE][,checksum=0]. */
static int parse(const char *argument, unsigned int *ifindex, bool *checksums, struct error *error)
{
	const int name_len = (int)strcspn(argument, ",");

	*checksums = !argument[name_len];
	if (!*checksums && strcmp(&argument[name_len], NO_CHECKSUM_OPTION) != 0)
		return error_set(error, EINVAL,
				 "a udp port has no option '%s'; use udp:IFACE, or "
				 "udp:IFACE" NO_CHECKSUM_OPTION,
				 &argument[name_len + 1]);
	*ifindex = udp_interface(argument);
	if (*ifindex)
		return 0;
	if (!name_len)
		return error_set(error, ENETUNREACH,
				 "there is no default route; name an interface, as in "
				 "`--port udp:eth0`");
	return error_set(error, ENODEV, "there is no interface named '%.*s'; `ip link` lists them",
			 name_len, argument);
}

static int udp_check(const struct port_config *config, const char *argument, struct error *error)
{
	unsigned int ifindex;
	bool checksums;

	(void)config;
	return parse(argument, &ifindex, &checksums, error);
}

static int open_queue(struct port *port, unsigned int index)
{
	struct udp_port *self = port->priv;
	struct udp_queue *queue = &self->queues[index];

	queue->warning_fd = self->warning_pipe[1];
	queue->epoll_fd = port->queues[index].wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (queue->epoll_fd < 0 || !(queue->rx = udp_rx_create()) ||
	    !(queue->tx = udp_tx_create(self->checksums)))
		return -errno;
	return 0;
}

static int udp_open(struct port *port, const char *argument, struct error *error)
{
	static const struct rte_mbuf_dynflag icrc_good = {.name = "uroce_rx_icrc_good"};
	const int flag = rte_mbuf_dynflag_register(&icrc_good);
	struct udp_port *self = port->priv = calloc(1, sizeof(*self));
	int result;

	if (!self || flag < 0)
		return error_set(error, ENOMEM, "out of memory");
	result = udp_warning_open(port);
	if (result == 0 && parse(argument, &port->ifindex, &self->checksums, error) < 0)
		return -ENODEV;
	for (unsigned int i = 0; result == 0 && i < port->abilities.queues; i++)
		result = open_queue(port, i);
	if (result)
		return error_set(error, -result, "can't open the port's sockets: %s",
				 strerror(-result));
	port->abilities.chains = true;
	port->abilities.reaches_mapped = true;
	port->abilities.icrc_good_flag = RTE_BIT64(flag);
	port_set_link(port, true);
	return ethdev_make_pool(port, false, error);
}

static void udp_close(struct port *port)
{
	struct udp_port *self = port->priv;

	if (!self)
		return;
	udp_unbind_all(port);
	for (unsigned int i = 0; i < port->abilities.queues; i++) {
		if (port->queues[i].wake_fd >= 0)
			close(port->queues[i].wake_fd);
		free(self->queues[i].rx);
		udp_tx_destroy(self->queues[i].tx);
	}
	udp_warning_close(port);
	free(self);
}

static void udp_read_drops(struct port *port, struct port_drops *drops)
{
	const struct udp_port *self = port->priv;

	drops->rx_missed = udp_missed(port);
	for (unsigned int i = 0; i < port->abilities.queues; i++) {
		const struct udp_queue *queue = &self->queues[i];

		drops->rx_no_mbuf += queue->drops.rx_no_mbuf;
		drops->rx_too_long += queue->drops.rx_too_long;
		drops->rx_nat += queue->drops.rx_nat;
		drops->tx_errors += queue->drops.tx_errors;
		drops->tx_queue_full += queue->drops.tx_queue_full;
		drops->tx_firewall += queue->drops.tx_firewall;
		drops->tx_unreachable += queue->drops.tx_unreachable;
		drops->tx_too_big += queue->drops.tx_too_big;
	}
}

const struct port_kind udp_kind = {
	.name = "udp",
	.argument = "IFACE",
	.argument_is_optional = true,
	.uses_sockets = true,
	.check = udp_check,
	.open = udp_open,
	.close = udp_close,
	.receive = udp_receive,
	.transmit = udp_transmit,
	.read_drops = udp_read_drops,
	.update_gids = udp_update_gids,
	.join = udp_join,
	.leave = udp_leave,
};
