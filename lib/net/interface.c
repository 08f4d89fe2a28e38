/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/interface.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/capability.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>

#include "net/driver.h"
#include "net/gids.h"
#include "net/netlink.h"
#include "net/static_addr.h"

#define LINKS_MAX 256
#define DUMP_TRIES 16

struct snapshot {
	const struct port *port;
	struct link links[LINKS_MAX]; /* the port's own, then the VLANs on it */
	unsigned int link_count;
	struct gid_list found;
};

static int take_link(const struct nlmsghdr *message, void *arg)
{
	struct snapshot *snapshot = arg;
	struct link link;

	netlink_parse_link(message, &link);
	if (link.ifindex == snapshot->port->ifindex)
		snapshot->links[0] = link;
	else if (link.vlan_id && link.parent == snapshot->port->ifindex &&
		 snapshot->link_count < LINKS_MAX)
		snapshot->links[snapshot->link_count++] = link;
	return MNL_CB_OK;
}

static struct port_gid gid_on(const struct link *link, const struct ip_addr *addr, bool stacked)
{
	struct port_gid gid = {
		.valid = true,
		.addr = *addr,
		.vlan_id = stacked ? link->vlan_id : 0,
		.ifindex = link->ifindex,
	};

	memcpy(gid.ifname, link->name, IF_NAMESIZE);
	return gid;
}

/* On a shared interface, --ip picks among the addresses. */
static bool is_wanted(const struct port *port, const struct ip_addr *addr)
{
	for (unsigned int i = 0; i < port->config.address_count; i++)
		if (ip_equal(&port->config.addresses[i].addr, addr))
			return true;
	return port->host_if || port->config.address_count == 0;
}

static int take_address(const struct nlmsghdr *message, void *arg)
{
	const struct ifaddrmsg *info = mnl_nlmsg_get_payload(message);
	struct snapshot *snapshot = arg;
	struct ip_addr addr;

	/* Where both are given, IFA_ADDRESS is the far end of a point-to-point link. */
	if (!netlink_get_address(netlink_attribute(message, sizeof(*info), IFA_LOCAL), &addr) &&
	    !netlink_get_address(netlink_attribute(message, sizeof(*info), IFA_ADDRESS), &addr))
		return MNL_CB_OK;
	if ((info->ifa_flags & IFA_F_DADFAILED) || !is_wanted(snapshot->port, &addr))
		return MNL_CB_OK;

	for (unsigned int i = 0; i < snapshot->link_count; i++) {
		const struct link *link = &snapshot->links[i];

		/* We write one MAC in all frames, so we can't use a VLAN that has another. */
		if (link->ifindex == info->ifa_index &&
		    (snapshot->port->driver->uses_sockets ||
		     memcmp(link->mac, snapshot->links[0].mac, MAC_LEN) == 0)) {
			const struct port_gid gid = gid_on(link, &addr, i > 0);

			gid_list_add(&snapshot->found, &gid);
		}
	}
	return MNL_CB_OK;
}

static int take_snapshot(const struct port *port, struct snapshot *snapshot)
{
	struct netlink_request request;
	int result = -EINTR;

	/* A dump is interrupted when the table changes under it. */
	for (int i = 0; i < DUMP_TRIES && result == -EINTR; i++) {
		*snapshot = (struct snapshot){.port = port, .link_count = 1};
		netlink_begin(&request, RTM_GETLINK, NLM_F_DUMP, sizeof(struct ifinfomsg));
		result = netlink_talk(&request, take_link, snapshot);
		if (result)
			continue;
		netlink_begin(&request, RTM_GETADDR, NLM_F_DUMP, sizeof(struct ifaddrmsg));
		result = netlink_talk(&request, take_address, snapshot);
	}
	return result;
}

static void add_in_order(struct gid_list *list, const struct gid_list *found, bool tagged)
{
	for (enum gid_rank rank = 0; rank < GID_RANKS; rank++)
		for (unsigned int i = 0; i < found->count; i++)
			if (gid_rank(&found->gids[i].addr) == rank &&
			    (found->gids[i].vlan_id != 0) == tagged)
				gid_list_add(list, &found->gids[i]);
}

/* The loopback interface answers to all of 127/8, though it lists only one such address. */
static void add_loopback_addresses(const struct port *port, struct snapshot *snapshot)
{
	for (unsigned int i = 0; i < port->config.address_count; i++) {
		const struct port_gid gid =
			gid_on(&snapshot->links[0], &port->config.addresses[i].addr, false);

		if (ip_is_v4(&gid.addr) && gid.addr.bytes[12] == IN_LOOPBACKNET)
			gid_list_add(&snapshot->found, &gid);
	}
}

/*
 * GID 0 is the link-local address that the MAC gives. A socket can't send from that unless the
 * kernel has it, so there it is the kernel's own link-local address, or else GID 1 again.
 */
static void list_gids(const struct port *port, const struct snapshot *snapshot,
		      struct gid_list *list)
{
	const struct ip_addr from_mac = link_local_from_mac(port->state.mac);

	*list = (struct gid_list){.count = 1,
				  .gids = {gid_on(&snapshot->links[0], &from_mac, false)}};
	list->gids[0].valid = !port->driver->uses_sockets;
	for (unsigned int i = 0; i < snapshot->found.count && !list->gids[0].valid; i++)
		if (is_link_local(&snapshot->found.gids[i].addr) &&
		    !snapshot->found.gids[i].vlan_id)
			list->gids[0] = snapshot->found.gids[i];
	add_in_order(list, &snapshot->found, false);
	add_in_order(list, &snapshot->found, true);
	if (!list->gids[0].valid && list->count > 1)
		list->gids[0] = list->gids[1];
}

bool interface_update(struct port *port)
{
	struct snapshot snapshot;
	const struct link *link = &snapshot.links[0];
	struct gid_list list;

	if (take_snapshot(port, &snapshot) < 0)
		return false;
	port->interface_up = link->up;
	if (link->loopback)
		add_loopback_addresses(port, &snapshot);
	/* A deleted interface has no index. */
	if (link->ifindex)
		port->state.mtu = RTE_MIN(RTE_MIN(link->mtu, PORT_MTU_MAX), port->mtu_max);
	if (link->ethernet)
		memcpy(port->state.mac, link->mac, MAC_LEN);
	else if (!port->opened && snapshot.found.count) /* only to give the device a GUID */
		static_addr_mac(&snapshot.found.gids[0].addr, port->state.mac);
	list_gids(port, &snapshot, &list);
	return gids_update(port->state.gids, &list);
}

/* A notification only prompts a new snapshot, so nothing is missed if they overflow. */
void interface_drain(struct port *port)
{
	char byte;

	while (recv(mnl_socket_get_fd(port->interface_monitor), &byte, 1, 0) >= 0 ||
	       errno == ENOBUFS)
		continue;
}

static int subscribe(struct port *port, void (*changed)(void *port))
{
	const unsigned int groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR;
	struct mnl_socket *monitor = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);

	port->interface_monitor = monitor;
	if (!monitor || mnl_socket_bind(monitor, groups, MNL_SOCKET_AUTOPID) < 0)
		return -errno;
	return port_add_event(port, mnl_socket_get_fd(monitor), 0, changed, port) ? 0 : -ENOMEM;
}

static uint32_t read_speed(int any_socket, const char name[IF_NAMESIZE])
{
	struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
	struct ifreq request = {.ifr_data = (void *)&settings};
	uint32_t speed;

	memcpy(request.ifr_name, name, IF_NAMESIZE);
	if (ioctl(any_socket, SIOCETHTOOL, &request) < 0)
		return UNKNOWN_SPEED_MBPS;
	speed = (uint32_t)settings.speed_hi << 16 | settings.speed;
	return speed && speed != (uint32_t)SPEED_UNKNOWN ? speed : UNKNOWN_SPEED_MBPS;
}

static int check_addresses(const struct port *port, struct error *error)
{
	const struct port_gid *gids = port->state.gids;
	const char *name = gids[0].ifname;

	for (unsigned int i = 0; i < port->config.address_count; i++) {
		const struct port_prefix *prefix = &port->config.addresses[i];
		char text[IP_TEXT_MAX];

		ip_format(&prefix->addr, text);
		if (gids_find(gids, &prefix->addr) < 0)
			return error_set(error, EADDRNOTAVAIL,
					 "%s does not have the address %s; add it with "
					 "`ip address add %s/%u dev %s`, or leave out --ip",
					 name, text, text, prefix->len, name);
	}
	for (unsigned int i = 0; i < PORT_GIDS; i++)
		if (gids[i].valid && (port->config.address_count || !is_link_local(&gids[i].addr)))
			return 0;
	return error_set(error, EADDRNOTAVAIL,
			 "%s has no IP address; add one with `ip address add ADDR/LEN dev %s`",
			 name, name);
}

static int share_with_host(struct port *port, struct error *error)
{
	const char *name = port->state.gids[0].ifname;

	port->state.speed_mbps = read_speed(mnl_socket_get_fd(port->interface_monitor), name);
	if (port->config.mtu > port->state.mtu)
		return error_set(error, EINVAL,
				 "%s has an MTU of %u; raise it with `ip link set %s mtu %u`, or "
				 "leave out --mtu",
				 name, port->state.mtu, name, port->config.mtu);
	return check_addresses(port, error);
}

int interface_monitor(struct port *port, void (*changed)(void *port), struct error *error)
{
	int result = subscribe(port, changed);

	if (result == 0 && !interface_update(port) && !port->state.mtu)
		result = -EIO;
	if (result)
		return error_set(
			error, -result,
			"can't read the kernel's interfaces (%s); allow AF_NETLINK sockets",
			strerror(-result));
	return port->host_if ? 0 : share_with_host(port, error);
}

int interface_check_rights(const char *what, bool raw, struct error *error)
{
	const uint32_t needed = CAP_TO_MASK(CAP_NET_ADMIN) | (raw ? CAP_TO_MASK(CAP_NET_RAW) : 0);
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};

	if (syscall(SYS_capget, &header, held) == 0 && (held[0].effective & needed) == needed)
		return 0;
	return error_set(error, EPERM,
			 "%s needs %sCAP_NET_ADMIN; run as root, or grant that with "
			 "`setcap %scap_net_admin+ep PROGRAM`",
			 what, raw ? "CAP_NET_RAW and " : "", raw ? "cap_net_raw," : "");
}
