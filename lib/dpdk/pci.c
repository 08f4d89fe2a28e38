/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk/pci.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#define SYSFS_DEVICES "/sys/bus/pci/devices/"

/* Kernel drivers under which DPDK can drive a device. */
static const char *const dpdk_capable_drivers[] = {
	"vfio-pci", "uio_pci_generic", "igb_uio", "mlx5_core", "mlx4_core", "mana",
};

bool pci_full_name(const char *argument, char name[PCI_PRI_STR_SIZE])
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
		pci_full_name(argument, name) ? read_link(name, "iommu_group", target) : NULL;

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

int pci_check_device(const char *argument, struct error *error)
{
	char name[PCI_PRI_STR_SIZE], path[PATH_MAX];

	if (!pci_full_name(argument, name))
		return error_set(error, EINVAL,
				 "'%s' is not a PCI address; write it as 0000:3b:00.0", argument);
	(void)snprintf(path, sizeof(path), SYSFS_DEVICES "%s", name);
	if (access(path, F_OK) < 0)
		return error_set(error, ENODEV,
				 "there is no PCI device %s; `dpdk-devbind.py --status` lists them",
				 name);
	return check_driver(name, error);
}
