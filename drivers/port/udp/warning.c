/* SPDX-License-Identifier: BSD-3-Clause */
/* Workers tell of trouble through a pipe, and the control thread puts it into words. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include <event2/event.h>

#include "port/udp/udp.h"

#define REPORT_INTERVAL_S 10

void udp_report(struct udp_queue *queue, const struct udp_trouble *trouble)
{
	const time_t now = time(NULL);
	time_t *last = &queue->reported_at[trouble->kind];

	if ((now < *last || now >= *last + REPORT_INTERVAL_S) &&
	    write(queue->trouble_fd, trouble, sizeof(*trouble)) > 0)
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

static void describe(const struct port *port, const struct udp_trouble *trouble, struct error *text)
{
	char peer[IP_TEXT_MAX];
	uint32_t mtu;

	ip_format(&trouble->peer, peer);
	switch (trouble->kind) {
	case UDP_TROUBLE_FIREWALL:
		error_set(text, 0, "a firewall drops our packets to %s; let UDP port %u through",
			  peer, ROCE_UDP_PORT);
		break;
	case UDP_TROUBLE_PORT_CLOSED:
		error_set(
			text, 0,
			"%s refuses UDP port %u: no RoCE device runs there, or a firewall rejects it",
			peer, ROCE_UDP_PORT);
		break;
	case UDP_TROUBLE_PATH_MTU:
		mtu = trouble->mtu ? trouble->mtu : path_mtu(port, &trouble->peer);
		error_set(text, 0,
			  "the path to %s has an MTU of %u, too small for our packets; give both "
			  "ends --mtu %u",
			  peer, mtu, mtu);
		break;
	case UDP_TROUBLE_NAT:
		error_set(text, 0,
			  "every packet from %s fails its ICRC; NAT is probably in the way, and "
			  "RoCE can't cross it",
			  peer);
		break;
	default:
		error_set(text, 0, "%s can't be reached; check its address and the routes", peer);
	}
}

static void on_trouble(evutil_socket_t fd, short what, void *arg)
{
	const struct port *port = arg;
	struct udp_trouble trouble;
	struct error text;

	(void)what;
	while (read(fd, &trouble, sizeof(trouble)) == sizeof(trouble)) {
		describe(port, &trouble, &text);
		port->hooks.warn(port->hooks.arg, text.text);
	}
}

int udp_trouble_open(struct port *port)
{
	struct udp_port *self = port->own;

	if (pipe2(self->trouble_pipe, O_CLOEXEC | O_NONBLOCK) < 0) {
		self->trouble_pipe[0] = -1;
		return -errno;
	}
	self->trouble_event = event_new(port->hooks.events, self->trouble_pipe[0],
					EV_READ | EV_PERSIST, on_trouble, port);
	return self->trouble_event && event_add(self->trouble_event, NULL) == 0 ? 0 : -ENOMEM;
}

void udp_trouble_close(struct port *port)
{
	struct udp_port *self = port->own;

	if (self->trouble_event)
		event_free(self->trouble_event);
	if (self->trouble_pipe[0] >= 0) {
		close(self->trouble_pipe[0]);
		close(self->trouble_pipe[1]);
	}
}
