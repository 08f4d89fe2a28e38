/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Any of DPDK's virtual devices. Its addresses are on the host interface if there is one, else
 * static, from --ip, else those of the kernel interface whose traffic it copies.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "dpdk/eal_log.h"
#include "net/netlink.h"
#include "net/static_addr.h"
#include "port/ethdev/ethdev.h"

/* AF_XDP wants a whole mbuf, and the kernel's headroom, within one page. */
#define AF_XDP_MTU 3498U

/* Makes a device from "DRIVER[,KEY=VALUE]...", under a name that no other has. */
static int create(struct port *port, const char *devargs, struct rte_eth_dev_info *info,
		  struct error *error)
{
	static unsigned int names_taken;
	const int driver_len = (int)strcspn(devargs, ",");
	char name[RTE_ETH_NAME_MAX_LEN];
	char *named;
	int result;

	(void)snprintf(name, sizeof(name), "%.*s_%u", driver_len, devargs, names_taken++);
	if (asprintf(&named, "%s%s", name, &devargs[driver_len]) < 0)
		return error_set(error, ENOMEM, "out of memory");
	result = rte_dev_probe(named);
	free(named);
	if (result)
		return error_set(error, EINVAL,
				 "DPDK could not make the device %.*s (%s); check its arguments, "
				 "and that its driver is installed",
				 driver_len, devargs, eal_log_cause(EINVAL));
	return ethdev_adopt(port, name, info, error);
}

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

/* Sets `device_mtu` only if no kernel interface beneath the device decides the MTU. */
static int choose_mtu(struct port *port, const struct rte_eth_dev_info *info, uint32_t *device_mtu,
		      struct error *error)
{
	const uint32_t wanted = port->config.mtu;
	uint32_t limit = ethdev_is_af_xdp(info) ? AF_XDP_MTU : JUMBO_MTU;
	struct link link;

	if (!info->if_index || netlink_get_link(info->if_index, &link) < 0) {
		port->state.mtu = port->mtu_max = *device_mtu = wanted ? wanted : RTE_ETHER_MTU;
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
	struct ethdev *self = port->priv;
	struct rte_eth_dev_info info = {.driver_name = ""};
	int result = create(port, devargs, &info, error);

	if (result == 0)
		result = choose_addressing(port, &info, devargs, error);
	if (result == 0)
		result = choose_mtu(port, &info, &self->mtu, error);
	if (result)
		return result;

	/* Static addresses come with computed MACs. */
	self->promiscuous = !port->ifindex && !port->config.host_if;
	result = ethdev_start(port, &info, error);
	if (self->promiscuous)
		static_addr_mac(&port->config.addresses[0].addr, port->state.mac);
	return result;
}

const struct port_ops vdev_ops = {
	.priv_size = sizeof(struct ethdev),
	.open = vdev_open,
	ETHDEV_OPS,
	.close = ethdev_close,
	.receive = ethdev_receive,
};
