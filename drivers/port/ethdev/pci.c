/* SPDX-License-Identifier: BSD-3-Clause */
/* A NIC that DPDK drives. EAL has probed it, because its needs decide how memory is addressed. */
#include "port/ethdev/pci.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_pci.h>
#include <rte_string_fns.h>

#include "port/ethdev/ethdev.h"

#define SYSFS_DEVICES "/sys/bus/pci/devices/"

/* Kernel drivers that lend a device to DPDK, or share it. */
static const char *const dpdk_capable_drivers[] = {
	"vfio-pci", "uio_pci_generic", "igb_uio", "mlx5_core", "mlx4_core", "mana",
};

/* Writes the address in "ADDRESS[,KEY=VALUE]..." in full. */
static bool full_name(const char *argument, char name[PCI_PRI_STR_SIZE])
{
	struct rte_pci_addr address;
	char typed[32];

	(void)snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(argument, ","), argument);
	if (rte_pci_addr_parse(typed, &address) != 0)
		return false;
	rte_pci_device_name(&address, name, PCI_PRI_STR_SIZE);
	return true;
}

/* The last part of what a link in the device's folder points to, or NULL. */
__attribute__((nonnull)) static const char *read_link(const char *name, const char *link,
						      char target[PATH_MAX])
{
	char path[PATH_MAX];
	ssize_t len;

	(void)snprintf(path, sizeof(path), SYSFS_DEVICES "%s/%s", name, link);
	len = readlink(path, target, PATH_MAX - 1);
	if (len < 0)
		return NULL;
	target[len] = '\0';
	return basename(target);
}

int pci_iommu_group(const char *argument)
{
	char name[PCI_PRI_STR_SIZE], target[PATH_MAX];
	const char *group =
		full_name(argument, name) ? read_link(name, "iommu_group", target) : NULL;

	return group ? (int)strtol(group, NULL, 10) : -1;
}

static int check_driver(const char *name, struct error *error)
{
	char target[PATH_MAX];
	const char *driver = read_link(name, "driver", target);

	if (!driver)
		driver = "no driver";
	for (size_t i = 0; i < RTE_DIM(dpdk_capable_drivers); i++)
		if (strcmp(driver, dpdk_capable_drivers[i]) == 0)
			return 0;
	return error_set(error, EBUSY,
			 "%s is bound to %.32s; give it to DPDK with `dpdk-devbind.py --bind "
			 "vfio-pci %s`, or use af_packet:IFACE",
			 name, driver, name);
}

static int pci_check(const struct port_config *config, const char *argument, struct error *error)
{
	char name[PCI_PRI_STR_SIZE], path[PATH_MAX];

	(void)config;
	if (!full_name(argument, name))
		return error_set(error, EINVAL,
				 "'%s' is not a PCI address; write it as 0000:3b:00.0", argument);
	(void)snprintf(path, sizeof(path), SYSFS_DEVICES "%s", name);
	if (access(path, F_OK) < 0)
		return error_set(error, ENODEV,
				 "there is no PCI device %s; `dpdk-devbind.py --status` lists them",
				 name);
	return check_driver(name, error);
}

static int pci_open(struct port *port, const char *argument, struct error *error)
{
	struct ethdev_options options = {.mtu = port->config.mtu ? port->config.mtu
								 : RTE_ETHER_MTU};
	char name[PCI_PRI_STR_SIZE] = "";
	struct rte_eth_dev_info info;
	int result;

	full_name(argument, name);
	result = ethdev_adopt(port, name, &info, error);
	if (result)
		return result;
	/* Without RSS only the first queue would receive. */
	options.queues = info.flow_type_rss_offloads ? ethdev_queues(port, &info) : 1;
	port->state.mtu = port->mtu_max = options.mtu;
	port->abilities.links_late = true;
	return ethdev_start_polled(port, &options, error);
}

const struct port_kind pci_kind = {
	.name = "pci",
	.argument = "ADDRESS",
	.takes_host_if = true,
	.default_host_if = "uroce%d",
	.check = pci_check,
	.open = pci_open,
	.close = ethdev_close,
	.receive = ethdev_receive,
	.transmit = ethdev_transmit,
};
