/* SPDX-License-Identifier: BSD-3-Clause */
/* A NIC that DPDK drives. EAL has probed it, because its needs decide how memory is addressed. */
#include "dpdk/pci.h"
#include "port/ethdev/ethdev.h"

static int pci_check(const struct port_config *config __rte_unused, const char *argument,
		     struct error *error)
{
	return pci_check_device(argument, error);
}

static int pci_open(struct port *port, const char *argument, struct error *error)
{
	char name[PCI_PRI_STR_SIZE] = "";
	struct rte_eth_dev_info info;
	int result;

	pci_full_name(argument, name);
	result = ethdev_adopt(port, name, &info, error);
	if (result)
		return result;
	/* Without RSS only the first queue would receive. */
	if (!info.flow_type_rss_offloads)
		port->abilities.queues = 1;
	port->state.mtu = port->mtu_max = port->config.mtu ? port->config.mtu : RTE_ETHER_MTU;
	port->abilities.links_late = true;
	return ethdev_start(port, &info, port->state.mtu, false, error);
}

const struct port_ops pci_ops = {
	.priv_size = sizeof(struct ethdev),
	.check = pci_check,
	.open = pci_open,
	ETHDEV_OPS,
	.close = ethdev_close,
	.receive = ethdev_receive,
};
