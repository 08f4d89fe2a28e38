/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A NIC that DPDK drives, on PCI or on Hyper-V's VMBus. EAL has probed it, because its needs decide
 * how memory is addressed.
 */
#include "dpdk/pci.h"

#include <errno.h>

#include <rte_flow.h>

#include "dpdk/eal_log.h"
#include "dpdk/vmbus.h"
#include "net/netlink.h"
#include "port/ethdev/ethdev.h"

static int pci_check(const struct port_config *config, const char *argument, struct error *error)
{
	const int result = pci_check_device(argument, error);

	if (result || !pci_is_bifurcated(argument))
		return result;
	if (config->host_if)
		return error_set(
			error, EINVAL,
			"the kernel keeps this NIC's interface, which holds the addresses; "
			"leave out --host-if");
	if (config->has_pfc)
		return error_set(error, EINVAL,
				 "the kernel keeps this NIC's interface; leave out --pfc, and run "
				 "`dcb pfc set dev IFACE prio-pfc %u:on`",
				 config->pfc_priority);
	return 0;
}

/* The kernel's interface keeps its traffic and its MTU, and gives us its addresses. */
static int share_with_kernel(struct port *port, const struct rte_eth_dev_info *info,
			     struct error *error)
{
	struct ethdev *self = port->priv;
	struct link link;
	int result;

	if (!info->if_index || netlink_get_link(info->if_index, &link) < 0)
		return error_set(error, ENODEV,
				 "the interface of %s is not in this network namespace; start the "
				 "daemon where it is",
				 self->name);
	result = rte_flow_isolate(self->id, true, &(struct rte_flow_error){0});
	if (result)
		return eal_error(error, result, "leave the NIC's other traffic to the kernel");
	self->isolated = true;
	port->config.host_if = NULL;
	port->device_mtu = link.mtu;
	port->state.mtu = RTE_MIN(link.mtu, port->mtu_max);
	return ethdev_share_interface(port, info, error);
}

/* A virtual NIC knows its network's MTU, and says so as its current or its largest. */
static int choose_mtu(struct port *port, const struct rte_eth_dev_info *info, struct error *error)
{
	const uint32_t most = info->max_mtu ? info->max_mtu : UINT16_MAX;
	struct ethdev *self = port->priv;
	uint16_t current = RTE_ETHER_MTU;

	if (port->config.mtu > most)
		return error_set(error, EINVAL, "%s carries an MTU of %u at most; lower --mtu",
				 self->name, most);
	(void)rte_eth_dev_get_mtu(self->id, &current);
	self->mtu = port->config.mtu ? port->config.mtu
				     : RTE_MIN((uint32_t)current, RTE_MIN(most, JUMBO_MTU));
	port->state.mtu = port->mtu_max = self->mtu;
	return 0;
}

static int open_nic(struct port *port, const struct rte_eth_dev_info *info, bool bifurcated,
		    struct error *error)
{
	const struct ethdev *self = port->priv;
	const int result =
		bifurcated ? share_with_kernel(port, info, error) : choose_mtu(port, info, error);

	/* Without RSS only the first queue would receive. */
	if (!info->flow_type_rss_offloads)
		port->abilities.queues = 1;
	if (rte_eal_has_hugepages())
		port->abilities.node = rte_eth_dev_socket_id(self->id);
	port->abilities.links_late = true;
	return result ? result : ethdev_start(port, info, error);
}

static int pci_open(struct port *port, const char *argument, struct error *error)
{
	const bool bifurcated = pci_is_bifurcated(argument);
	struct ethdev *self = port->priv;
	char name[PCI_PRI_STR_SIZE] = "";
	struct rte_eth_dev_info info;
	int result;

	pci_full_name(argument, name);
	result = ethdev_adopt(port, name, &info, error);
	if (result && bifurcated)
		return error_set(error, ENODEV,
				 "DPDK has no port for %s, whose driver needs the real libibverbs; "
				 "install librte-meta-net, and run uroced rather than --in-process",
				 name);
	if (result)
		return result;
	self->wants_interrupts = !port->config.busy_poll && pci_may_interrupt(name);
	result = open_nic(port, &info, bifurcated, error);
	/* EAL settles for physical addresses where no IOMMU translates for the device. */
	port->abilities.maps_dma = port->abilities.chains && rte_eal_iova_mode() == RTE_IOVA_VA;
	return result;
}

const struct port_ops pci_ops = {
	.priv_size = sizeof(struct ethdev),
	.check = pci_check,
	.open = pci_open,
	ETHDEV_OPS,
	.close = ethdev_close,
	.dma_map = ethdev_dma_map,
	.dma_unmap = ethdev_dma_unmap,
	.restart = ethdev_restart,
	.receive = ethdev_receive,
	.set_asleep = ethdev_set_asleep,
	.drain = ethdev_drain,
};

static int vmbus_check(const struct port_config *config __rte_unused, const char *argument,
		       struct error *error)
{
	return vmbus_check_device(argument, error);
}

static int vmbus_open(struct port *port, const char *argument, struct error *error)
{
	char name[RTE_UUID_STRLEN] = "";
	struct rte_eth_dev_info info;
	int result;

	vmbus_full_name(argument, name);
	result = ethdev_adopt(port, name, &info, error);
	return result ? result : open_nic(port, &info, false, error);
}

const struct port_ops vmbus_ops = {
	.priv_size = sizeof(struct ethdev),
	.check = vmbus_check,
	.open = vmbus_open,
	ETHDEV_OPS,
	.close = ethdev_close,
	.receive = ethdev_receive,
};
