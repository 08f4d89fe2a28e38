/* SPDX-License-Identifier: BSD-3-Clause */
/* Workers send warnings through a pipe, and the control thread words and logs them. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "port/udp/udp.h"

#define WARNING_INTERVAL_S 10

void udp_warn(struct udp_queue *queue, const struct udp_warning *warning)
{
	const time_t now = time(NULL);
	time_t *last = &queue->warned_at[warning->cause];

	if ((now < *last || now >= *last + WARNING_INTERVAL_S) &&
	    write(queue->warning_fd, warning, sizeof(*warning)) > 0)
		*last = now;
}

/* A connected socket shows what the kernel has learnt of a path, and sends nothing. */
static uint32_t path_mtu(const struct port *port, const struct ip_addr *peer)
{
	union socket_address name;
	const socklen_t name_len = udp_socket_address(&name, peer, ROCE_UDP_PORT, port->ifindex);
	const int fd = socket(name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t len = sizeof(uint32_t);
	uint32_t mtu = 0;

	if (fd < 0)
		return 0;
	if (connect(fd, &name.any, name_len) == 0)
		(void)getsockopt(fd, ip_is_v4(peer) ? IPPROTO_IP : IPPROTO_IPV6,
				 ip_is_v4(peer) ? IP_MTU : IPV6_MTU, &mtu, &len);
	close(fd);
	return mtu;
}

static void describe(const struct port *port, const struct udp_warning *warning, struct error *text)
{
	char peer[IP_TEXT_MAX];
	uint32_t mtu;

	ip_format(&warning->peer, peer);
	switch (warning->cause) {
	case UDP_WARNING_FIREWALL:
		error_set(text, 0, "a firewall drops our packets to %s; let UDP port %u through",
			  peer, ROCE_UDP_PORT);
		break;
	case UDP_WARNING_PORT_CLOSED:
		error_set(
			text, 0,
			"%s refuses UDP port %u: no RoCE device runs there, or a firewall rejects it",
			peer, ROCE_UDP_PORT);
		break;
	case UDP_WARNING_PATH_MTU:
		mtu = warning->mtu ? warning->mtu : path_mtu(port, &warning->peer);
		error_set(text, 0,
			  "the path to %s has an MTU of %u, too small for our packets; give both "
			  "ends --mtu %u",
			  peer, mtu, mtu);
		break;
	case UDP_WARNING_NAT:
		error_set(text, 0,
			  "every packet from %s fails its ICRC; NAT is probably in the way, and "
			  "RoCE can't cross it",
			  peer);
		break;
	default:
		error_set(text, 0, "%s can't be reached; check its address and the routes", peer);
	}
}

static void on_warning(void *arg)
{
	const struct port *port = arg;
	const struct udp_port *self = port->priv;
	struct udp_warning warning;
	struct error text;

	while (read(self->warning_pipe[0], &warning, sizeof(warning)) == sizeof(warning)) {
		describe(port, &warning, &text);
		port->hooks.warn(port->hooks.arg, text.text);
	}
}

int udp_warning_open(struct port *port)
{
	struct udp_port *self = port->priv;

	self->warning_pipe[0] = self->warning_pipe[1] = -1;
	if (pipe2(self->warning_pipe, O_CLOEXEC | O_NONBLOCK) < 0)
		return -errno;
	return port_add_event(port, self->warning_pipe[0], 0, on_warning, port) ? 0 : -ENOMEM;
}
