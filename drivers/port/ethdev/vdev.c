/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Any of DPDK's virtual devices. Its addresses are on the host interface if there is one, else
 * derived from --ip, else those of the kernel interface whose traffic it copies.
 */
#include <errno.h>

#include "net/netlink.h"
#include "net/static_addr.h"
#include "port/ethdev/ethdev.h"
#include "port/firewall/firewall.h"

/* AF_XDP takes every frame away from the kernel, unless it is given a program that does not. */
static bool leaves_kernel_its_traffic(const struct rte_eth_dev_info *info, const char *devargs)
{
	return info->if_index && (!ethdev_is_af_xdp(info) || strstr(devargs, ",xdp_prog="));
}

static int choose_addressing(struct port *port, const struct rte_eth_dev_info *info,
			     const char *devargs, struct error *error)
{
	if (port->config.host_if || port->config.address_count > 0)
		return 0;
	if (!leaves_kernel_its_traffic(info, devargs))
		return error_set(error, EADDRNOTAVAIL, NEEDS_ADDRESS, port->config.spec);
	return ethdev_share_interface(port, info, error);
}

/* A kernel interface beneath the device has the say. */
static int choose_mtu(struct port *port, const struct rte_eth_dev_info *info,
		      struct ethdev_options *options, struct error *error)
{
	const uint32_t wanted = port->config.mtu;
	uint32_t limit = ethdev_is_af_xdp(info) ? AF_XDP_MTU : JUMBO_MTU;
	struct link link;

	if (!info->if_index || netlink_get_link(info->if_index, &link) < 0) {
		port->state.mtu = port->mtu_max = options->mtu = wanted ? wanted : RTE_ETHER_MTU;
		return 0;
	}
	if (!port->ifindex)
		limit = RTE_MIN(limit, link.mtu);
	if (wanted > limit)
		return error_set(error, EINVAL,
				 "this port on %s carries an MTU of %u at most; lower --mtu",
				 link.name, limit);
	port->state.mtu = port->mtu_max = wanted ? wanted : limit;
	return 0;
}

static int vdev_open(struct port *port, const char *devargs, struct error *error)
{
	struct ethdev_options options = {0};
	struct rte_eth_dev_info info;
	int result = ethdev_create(port, devargs, &info, error);
	bool derived;

	if (result == 0)
		result = choose_addressing(port, &info, devargs, error);
	if (result == 0)
		result = choose_mtu(port, &info, &options, error);
	if (result)
		return result;

	derived = !port->ifindex && !port->config.host_if;
	options.queues = ethdev_queues(port, &info);
	options.promiscuous = derived;
	result = ethdev_start_polled(port, &options, error);
	if (derived)
		static_addr_mac(&port->config.addresses[0].addr, port->state.mac);
	return result;
}

const struct port_kind vdev_kind = {
	.name = "vdev",
	.argument = "DEVARGS",
	.takes_host_if = true,
	.open = vdev_open,
	.close = ethdev_close,
	.update_gids = firewall_update_gids,
	.receive = ethdev_receive,
	.transmit = ethdev_transmit,
};
