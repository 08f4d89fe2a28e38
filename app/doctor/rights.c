/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether uroced would have the rights for a port, if this user started it. */
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <linux/capability.h>
#include <linux/xattr.h>

#include "doctor.h"
#include "dpdk/pci.h"

static bool file_grants(const char *program, uint32_t needed)
{
	struct vfs_ns_cap_data granted;

	return getxattr(program, XATTR_NAME_CAPS, &granted, sizeof(granted)) > 0 &&
	       (le32toh(granted.magic_etc) & VFS_CAP_FLAGS_EFFECTIVE) &&
	       (le32toh(granted.data[0].permitted) & needed) == needed;
}

/* A group has this file only while vfio-pci holds one of its devices. */
static void check_vfio(const char *pci_argument)
{
	char path[32];

	snprintf(path, sizeof(path), "/dev/vfio/%d", pci_iommu_group(pci_argument));
	if (access(path, R_OK | W_OK) < 0 && errno == EACCES)
		report(VERDICT_FAIL, "rights",
		       "this user may not open %s; run as root, or `chown $USER %s`", path, path);
}

void check_rights(const struct target *target, const char *uroced)
{
	const bool is_raw = target->driver->shares_interface && !target->driver->uses_sockets;
	const uint32_t needed =
		CAP_TO_MASK(CAP_NET_ADMIN) | (is_raw ? CAP_TO_MASK(CAP_NET_RAW) : 0);

	if (!target->refusal)
		report(VERDICT_OK, "rights", "this user has all that the port needs");
	else if (file_grants(uroced, needed))
		report(VERDICT_OK, "rights", "%s has the capabilities that the port needs", uroced);
	else if (target->is_for_service)
		report(VERDICT_NOTE, "rights",
		       "this user lacks what the port needs; use `systemctl start uroced`, or root");
	else
		report(VERDICT_FAIL, "rights", "%s, where PROGRAM is %s", target->why.text, uroced);
	if (target->driver->drives_nic && !target->is_for_service)
		check_vfio(port_argument(target->spec));
}
