/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk/pci.h"

#include <errno.h>
#include <glob.h>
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

/* Intel's 800 series, by ranges of device IDs. Its VF, 0x1889, needs no firmware of ours. */
#define INTEL 0x8086
static const uint16_t ice_ids[][2] = {
	{0x0dbd, 0x0dbd}, {0x0dcd, 0x0dcd}, {0x1248, 0x124f}, {0x1261, 0x1267},
	{0x12d1, 0x12de}, {0x151d, 0x151d}, {0x1591, 0x1593}, {0x1599, 0x159b},
	{0x188a, 0x188e}, {0x1890, 0x189a}, {0x579c, 0x579f},
};
/* The names that its driver tries. The second has a NIC's serial number. */
#define ICE_PACKAGE "/lib/firmware/{updates/,}intel/ice/ddp/ice{,-????????????????}.pkg{,.xz,.zst}"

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

static bool is_bound_to(const char *argument, const char *wanted)
{
	char name[PCI_PRI_STR_SIZE], target[PATH_MAX];
	const char *driver =
		pci_full_name(argument, name) ? read_link(name, "driver", target) : NULL;

	return driver && strcmp(driver, wanted) == 0;
}

bool pci_is_bifurcated(const char *argument)
{
	return is_bound_to(argument, "mlx5_core");
}

bool pci_may_interrupt(const char *argument)
{
	return is_bound_to(argument, "vfio-pci") || pci_is_bifurcated(argument);
}

/* Finds files in the device's folder. globfree() is due. */
static void find_files(const char *argument, const char *pattern, glob_t *found)
{
	char name[PCI_PRI_STR_SIZE] = "", path[PATH_MAX];

	pci_full_name(argument, name);
	(void)snprintf(path, sizeof(path), SYSFS_DEVICES "%s/%s", name, pattern);
	*found = (glob_t){0};
	glob(path, 0, NULL, found);
}

unsigned int pci_count_vectors(const char *argument)
{
	glob_t vectors;
	unsigned int count;

	find_files(argument, "msi_irqs/*", &vectors);
	count = (unsigned int)vectors.gl_pathc;
	globfree(&vectors);
	return count;
}

/* The start of the first such file, or "". */
static const char *read_file(const char *name, const char *pattern, char text[LINE_MAX])
{
	glob_t found;
	FILE *file;

	find_files(name, pattern, &found);
	file = found.gl_pathc ? fopen(found.gl_pathv[0], "re") : NULL;
	globfree(&found);
	if (!file || !fgets(text, LINE_MAX, file))
		text[0] = '\0';
	if (file)
		fclose(file);
	return text;
}

/* With `enable_roce` off, the NIC's verbs device has no GIDs. */
static int check_own_roce(const char *name, struct error *error)
{
	char text[LINE_MAX];

	if (!strstr(read_file(name, "infiniband/*/ports/*/gid_attrs/types/0", text), "RoCE"))
		return 0;
	return error_set(
		error, EADDRINUSE,
		"the NIC's own RoCE takes UDP port 4791 on %s; turn it off with `devlink dev "
		"param set pci/%s name enable_roce value false cmode driverinit && devlink "
		"dev reload pci/%s`",
		name, name, name);
}

static bool is_ice(const char *name)
{
	char text[LINE_MAX];
	const unsigned long id = strtoul(read_file(name, "device", text), NULL, 16);

	for (size_t i = 0; i < RTE_DIM(ice_ids); i++)
		if (id >= ice_ids[i][0] && id <= ice_ids[i][1])
			return strtoul(read_file(name, "vendor", text), NULL, 16) == INTEL;
	return false;
}

static int check_ice_package(const char *name, const char *argument, struct error *error)
{
	glob_t found = {0};
	const bool exists = glob(ICE_PACKAGE, GLOB_BRACE, NULL, &found) == 0;

	globfree(&found);
	if (exists || strstr(argument, ",ddp_pkg_file=") || strstr(argument, ",safe-mode-support="))
		return 0;
	return error_set(
		error, ENOENT,
		"the ice driver of %s needs /lib/firmware/intel/ice/ddp/ice.pkg; install it "
		"with `apt install firmware-misc-nonfree`, or linux-firmware elsewhere",
		name);
}

/* uio has DPDK map the registers through sysfs, where vfio has a device file. */
static int check_registers(const char *name, struct error *error)
{
	glob_t files;
	int code;

	find_files(name, "resource[0-5]", &files);
	code = files.gl_pathc && access(files.gl_pathv[0], W_OK) < 0 ? errno : 0;
	globfree(&files);
	if (code != EROFS)
		return 0;
	return error_set(
		error, EROFS,
		"a uio driver needs to write to sysfs, which is read-only here; bind %s to "
		"vfio-pci, or give a service ReadWritePaths=/sys/devices",
		name);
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
	int result;

	if (!pci_full_name(argument, name))
		return error_set(error, EINVAL,
				 "'%s' is not a PCI address; write it as 0000:3b:00.0", argument);
	(void)snprintf(path, sizeof(path), SYSFS_DEVICES "%s", name);
	if (access(path, F_OK) < 0)
		return error_set(error, ENODEV,
				 "there is no PCI device %s; `dpdk-devbind.py --status` lists them",
				 name);
	result = check_driver(name, error);
	if (result)
		return result;
	if (pci_is_bifurcated(name))
		return check_own_roce(name, error);
	if (is_bound_to(name, "uio_pci_generic") || is_bound_to(name, "igb_uio"))
		result = check_registers(name, error);
	return result == 0 && is_ice(name) ? check_ice_package(name, argument, error) : result;
}
