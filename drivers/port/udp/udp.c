/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/udp/udp.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "net/port.h"
#include "net/route.h"

#define NO_CHECKSUM_OPTION ",checksum=0"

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
	*ifindex = route_named_interface(argument);
	if (*ifindex)
		return 0;
	if (!name_len)
		return error_set(error, ENETUNREACH,
				 "there is no default route; name an interface, as in "
				 "`--port udp:eth0`");
	return error_set(error, ENODEV, "there is no interface named '%.*s'; `ip link` lists them",
			 name_len, argument);
}

static int udp_check(const struct port_config *config __rte_unused, const char *argument,
		     struct error *error)
{
	unsigned int ifindex;
	bool checksums;

	return parse(argument, &ifindex, &checksums, error);
}

static int open_queue(struct port *port, unsigned int index)
{
	struct udp_port *self = port->priv;
	struct udp_queue *queue = &self->queues[index];

	queue->drops = port->queues[index].drops;
	queue->warning_fd = self->warning_pipe[1];
	queue->epoll_fd = port->queues[index].wake_fd = epoll_create1(EPOLL_CLOEXEC);
	if (queue->epoll_fd < 0 || !(queue->rx = udp_rx_create()) ||
	    !(queue->tx = udp_tx_create(self->checksums, index, port->abilities.queues)))
		return -errno;
	return 0;
}

static int udp_open(struct port *port, const char *argument, struct error *error)
{
	struct udp_port *self = port->priv;
	int result = udp_warning_open(port);

	if (port_offer_icrc(port, false, error))
		return -ENOMEM;
	if (result == 0 && parse(argument, &port->ifindex, &self->checksums, error) < 0)
		return -ENODEV;
	for (unsigned int i = 0; result == 0 && i < port->abilities.queues; i++)
		result = open_queue(port, i);
	if (result)
		return error_set(error, -result, "can't open the port's sockets: %s",
				 strerror(-result));
	port->abilities.chains = true;
	port->abilities.reaches_mapped = true;
	port_set_link(port, true);
	return port_make_pool(port, false, error);
}

static void udp_close(struct port *port)
{
	struct udp_port *self = port->priv;

	udp_unbind_all(port);
	for (unsigned int i = 0; i < port->abilities.queues; i++) {
		close_fd(&port->queues[i].wake_fd);
		free(self->queues[i].rx);
		udp_tx_destroy(self->queues[i].tx);
	}
	close_fd(&self->warning_pipe[0]);
	close_fd(&self->warning_pipe[1]);
}

const struct port_ops udp_ops = {
	.priv_size = sizeof(struct udp_port),
	.check = udp_check,
	.open = udp_open,
	.close = udp_close,
	.receive = udp_receive,
	.transmit = udp_transmit,
	.set_asleep = udp_set_asleep,
	.read_drops = udp_read_drops,
	.update_gids = udp_update_gids,
	.join = udp_join,
	.leave = udp_leave,
};
