/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/host_if.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <event2/event.h>
#include <linux/if_tun.h>
#include <rte_ring.h>
#include <rte_string_fns.h>

#include "net/driver.h"
#include "net/gids.h"
#include "net/interface.h"
#include "net/netlink.h"

#define TUN_PATH "/dev/net/tun"
#define RING_SLOTS 512U
#define BURST 32U
#define IPV6_MTU_MIN 1280U

struct host_if {
	int tap;
	int to_host_fd; /* Workers signal it when they have filled `to_host`. */
	int wake_fd;	/* Only if the driver has no descriptor to wake its worker. */
	struct rte_ring *to_host, *to_wire;
	struct event *tap_readable;
};

static void drop(struct port *port, struct rte_mbuf **frames, unsigned int count)
{
	rte_pktmbuf_free_bulk(frames, count);
	port->queues[HOST_IF_QUEUE].drops[PORT_HOST_IF_DROPS] += count;
}

void host_if_deliver(struct port *port, struct rte_mbuf *frame)
{
	if (rte_ring_enqueue(port->host_if->to_host, frame) < 0)
		drop(port, &frame, 1);
}

void host_if_flush(struct port *port)
{
	eventfd_write(port->host_if->to_host_fd, 1);
}

void host_if_transmit(struct port *port)
{
	struct host_if *host_if = port->host_if;

	for (unsigned int left = rte_ring_count(host_if->to_wire); left > 0;) {
		struct rte_mbuf *frames[BURST];
		const unsigned int count = rte_ring_dequeue_burst(host_if->to_wire, (void **)frames,
								  RTE_MIN(left, BURST), NULL);
		const uint16_t sent =
			port_transmit_unwrapped(port, HOST_IF_QUEUE, frames, (uint16_t)count);

		drop(port, &frames[sent], count - sent);
		left -= count;
	}
}

static void write_to_host(void *arg)
{
	struct port *port = arg;
	struct host_if *host_if = port->host_if;
	struct rte_mbuf *frame;

	eventfd_read(host_if->to_host_fd, &(eventfd_t){0});
	for (unsigned int left = rte_ring_count(host_if->to_host);
	     left > 0 && rte_ring_dequeue(host_if->to_host, (void **)&frame) == 0; left--) {
		if (write(host_if->tap, rte_pktmbuf_mtod(frame, void *), frame->data_len) < 0)
			drop(port, &frame, 1);
		else
			rte_pktmbuf_free(frame);
	}
}

/* Moves one frame from the TAP to the ring. Returns 0 or why there was none. */
static int read_frame(struct port *port)
{
	struct host_if *host_if = port->host_if;
	struct rte_mbuf *frame = rte_pktmbuf_alloc(port->pool);
	const ssize_t longest = (ssize_t)port->mtu_max + ETHERNET_LEN + VLAN_TAG_LEN;
	char lost;
	/* With no mbuf to be had, a short read discards the frame. */
	const ssize_t len = frame ? read(host_if->tap, rte_pktmbuf_mtod(frame, void *),
					 rte_pktmbuf_tailroom(frame))
				  : read(host_if->tap, &lost, sizeof(lost));
	const int result = len < 0 ? -errno : 0;

	if (frame && len >= ETHERNET_LEN && len <= longest &&
	    rte_pktmbuf_append(frame, (uint16_t)len) &&
	    rte_ring_enqueue(host_if->to_wire, frame) == 0)
		return 0;
	rte_pktmbuf_free(frame);
	port->queues[HOST_IF_QUEUE].drops[PORT_HOST_IF_DROPS] += result == 0;
	return result;
}

static void read_from_host(void *arg)
{
	struct port *port = arg;
	int result = 0;

	for (unsigned int i = 0; i < BURST && result == 0; i++)
		result = read_frame(port);
	port_wake(port, HOST_IF_QUEUE);
	/* The interface has been deleted, and the descriptor would stay ready for ever. */
	if (result == -EBADFD)
		event_del(port->host_if->tap_readable);
}

int host_if_check(const char *name, struct error *error)
{
	if (name && (!name[0] || strlen(name) >= IF_NAMESIZE || strpbrk(name, "/: \t\n")))
		return error_set(error, EINVAL,
				 "'%s' can't name an interface; give --host-if up to %d characters "
				 "and no space, / or :",
				 name, IF_NAMESIZE - 1);
	if (name && if_nametoindex(name))
		return error_set(error, EEXIST,
				 "an interface named %s exists already; give --host-if a new name",
				 name);
	return interface_check_rights("a host interface", false, error);
}

static int create_tap(struct port *port, struct error *error)
{
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};
	struct host_if *host_if = port->host_if;

	rte_strlcpy(request.ifr_name, port->config.host_if, sizeof(request.ifr_name));
	host_if->tap = open(TUN_PATH, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (host_if->tap < 0 || ioctl(host_if->tap, TUNSETIFF, &request) < 0)
		return error_set(error, errno,
				 "can't make the host interface through " TUN_PATH
				 " (%s); load the tun module and allow that device",
				 strerror(errno));
	port->ifindex = if_nametoindex(request.ifr_name);
	host_if_update_carrier(port);
	return 0;
}

static int set_link(const struct port *port, bool up)
{
	struct netlink_request request;
	struct ifinfomsg *info = netlink_begin(&request, RTM_SETLINK, 0, sizeof(*info));

	info->ifi_index = (int)port->ifindex;
	if (up) {
		info->ifi_flags = info->ifi_change = IFF_UP;
	} else {
		mnl_attr_put(&request.header, IFLA_ADDRESS, MAC_LEN, port->state.mac);
		mnl_attr_put_u32(&request.header, IFLA_MTU, port->mtu_max);
	}
	return netlink_talk(&request, NULL, NULL);
}

/* Without duplicate detection, so that it can be used at once. */
static int add_address(const struct port *port, const struct port_prefix *prefix)
{
	struct netlink_request request;
	struct ifaddrmsg *info =
		netlink_begin(&request, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, sizeof(*info));

	info->ifa_family = address_family(&prefix->addr);
	info->ifa_prefixlen = prefix->len;
	info->ifa_flags = IFA_F_NODAD;
	info->ifa_index = port->ifindex;
	netlink_put_address(&request, IFA_LOCAL, &prefix->addr);
	return netlink_talk(&request, NULL, NULL);
}

static int configure_tap(struct port *port, struct error *error)
{
	int result = set_link(port, false);
	char text[IP_TEXT_MAX];

	/* This fails where the host has no IPv6, which is no reason to stop. */
	(void)add_address(port, &(struct port_prefix){link_local_from_mac(port->state.mac), 64});
	if (result == 0)
		result = set_link(port, true);
	if (result)
		return error_set(error, -result, "can't set up the host interface: %s",
				 strerror(-result));

	for (unsigned int i = 0; i < port->config.address_count; i++) {
		result = add_address(port, &port->config.addresses[i]);
		if (result)
			return error_set(
				error, -result,
				"can't give the host interface the address %s (%s); IPv6 must "
				"be enabled and needs an MTU of %u",
				ip_format(&port->config.addresses[i].addr, text), strerror(-result),
				IPV6_MTU_MIN);
	}
	return 0;
}

static struct rte_ring *make_ring(const struct port *port, const char *role, unsigned int flags)
{
	char name[RTE_RING_NAMESIZE];

	(void)snprintf(name, sizeof(name), "%s_%u", role, port->ifindex);
	return rte_ring_create(name, RING_SLOTS, SOCKET_ID_ANY, flags);
}

static bool connect_workers(struct port *port)
{
	struct host_if *host_if = port->host_if;
	int *wake_fd = &port->queues[HOST_IF_QUEUE].wake_fd;

	if (*wake_fd < 0)
		*wake_fd = host_if->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	host_if->to_host_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	host_if->to_host = make_ring(port, "to_host", RING_F_SC_DEQ);
	host_if->to_wire = make_ring(port, "to_wire", RING_F_SP_ENQ | RING_F_SC_DEQ);
	host_if->tap_readable = port_add_event(port, host_if->tap, 0, read_from_host, port);
	return *wake_fd >= 0 && host_if->to_host_fd >= 0 && host_if->to_host && host_if->to_wire &&
	       host_if->tap_readable &&
	       port_add_event(port, host_if->to_host_fd, 0, write_to_host, port);
}

int host_if_open(struct port *port, struct error *error)
{
	int result;

	port->host_if = malloc(sizeof(*port->host_if));
	if (!port->host_if)
		return error_set(error, ENOMEM, "out of memory");
	*port->host_if = (struct host_if){.tap = -1, .to_host_fd = -1, .wake_fd = -1};
	result = create_tap(port, error);
	if (result)
		return result;
	if (!connect_workers(port))
		return error_set(error, ENOMEM, "out of memory or descriptors; raise `ulimit -n`");
	return configure_tap(port, error);
}

/* Frames that are still in the rings are freed with the port's pool. */
void host_if_close(struct port *port)
{
	struct host_if *host_if = port->host_if;

	if (!host_if)
		return;
	rte_ring_free(host_if->to_host);
	rte_ring_free(host_if->to_wire);
	close_fd(&host_if->tap);
	close_fd(&host_if->to_host_fd);
	close_fd(&host_if->wake_fd);
	free(host_if);
	port->host_if = NULL;
}

void host_if_update_carrier(const struct port *port)
{
	(void)ioctl(port->host_if->tap, TUNSETCARRIER, &(int){port->wire_up});
}
