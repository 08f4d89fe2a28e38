/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk/vmbus.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SYSFS_VMBUS "/sys/bus/vmbus/"

bool vmbus_full_name(const char *argument, char name[RTE_UUID_STRLEN])
{
	char typed[RTE_UUID_STRLEN + 1];
	rte_uuid_t uuid;

	(void)snprintf(typed, sizeof(typed), "%.*s", (int)strcspn(argument, ","), argument);
	if (rte_uuid_parse(typed, uuid) != 0)
		return false;
	rte_uuid_unparse(uuid, name, RTE_UUID_STRLEN);
	return true;
}

static bool exists(const char *folder, const char *name)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), SYSFS_VMBUS "%s/%s", folder, name);
	return access(path, F_OK) == 0;
}

int vmbus_check_device(const char *argument, struct error *error)
{
	char name[RTE_UUID_STRLEN];

	if (!vmbus_full_name(argument, name))
		return error_set(error, EINVAL,
				 "'%s' is not a VMBus device's UUID; `readlink "
				 "/sys/class/net/IFACE/device` shows an interface's",
				 argument);
	if (!exists("devices", name))
		return error_set(
			error, ENODEV,
			"there is no VMBus device %s; `readlink /sys/class/net/IFACE/device` "
			"shows an interface's",
			name);
	if (!exists("drivers/uio_hv_generic", name))
		return error_set(error, ENXIO,
				 "the kernel drives %s; give it to DPDK with `driverctl -b vmbus "
				 "set-override %s uio_hv_generic`",
				 name, name);
	return 0;
}
