/* SPDX-License-Identifier: BSD-3-Clause */
/* What can be wrong with a device on this host. */
#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "doctor.h"
#include "dpdk/pci.h"
#include "net/gids.h"
#include "net/interface.h"
#include "net/netlink.h"
#include "net/route.h"
#include "net/socket.h"
#include "wire/layout.h"

#define RDMA_DEVICES "/sys/class/infiniband/"
#define ADDRESSES_MAX 1024
#define FULL_MTU (ROCE_MTU_MAX + ROCE_OVERHEAD)

/* Whether a line of the file contains `text`, or with `whole` is just that. */
static bool has_line(const char *path, const char *text, bool whole)
{
	FILE *file = fopen(path, "re");
	char line[256];
	bool found = false;

	while (file && !found && fgets(line, sizeof(line), file)) {
		line[strcspn(line, "\n")] = '\0';
		found = whole ? strcmp(line, text) == 0 : strstr(line, text) != NULL;
	}
	if (file)
		fclose(file);
	return found;
}

/* `ndev` is .../gid_attrs/ndevs/N. An iWARP device has such GIDs too, but of another type. */
static bool is_roce_gid_on(const char *ndev, const char *interface)
{
	const char *index = basename(ndev);
	char type[PATH_MAX];

	snprintf(type, sizeof(type), "%.*s../types/%s", (int)(index - ndev), ndev, index);
	return has_line(ndev, interface, true) && has_line(type, "RoCE v2", true);
}

static bool find_kernel_roce(const char *interface, char device[NAME_MAX + 1])
{
	glob_t gids = {0};
	bool found = false;

	glob(RDMA_DEVICES "*/ports/*/gid_attrs/ndevs/*", 0, NULL, &gids);
	for (size_t i = 0; i < gids.gl_pathc && !found; i++)
		found = is_roce_gid_on(gids.gl_pathv[i], interface) &&
			sscanf(gids.gl_pathv[i], RDMA_DEVICES "%255[^/]", device) == 1;
	globfree(&gids);
	return found;
}

static void examine_clash(const struct patient *patient, const struct link *link)
{
	char device[NAME_MAX + 1], parent[PATH_MAX], claim[64];

	/* The kernel shows the zero bytes before and after an abstract name as @. */
	snprintf(claim, sizeof(claim), "@" INTERFACE_CLAIM "@", link->ifindex);
	if (patient->planned && has_line("/proc/net/unix", claim, false)) {
		report(VERDICT_FAIL, "UDP 4791",
		       "another uroce device is using %s; stop its daemon, or name it with --socket",
		       link->name);
		return;
	}
	if (!find_kernel_roce(link->name, device)) {
		report(VERDICT_OK, "UDP 4791", "no other RoCE device is on %s", link->name);
		return;
	}
	/* Only Soft-RoCE has this attribute. */
	snprintf(parent, sizeof(parent), RDMA_DEVICES "%s/parent", device);
	if (access(parent, F_OK) == 0)
		report(VERDICT_FAIL, "UDP 4791",
		       "the Soft-RoCE device %s answers on %s too; remove it with `rdma link delete %s`",
		       device, link->name, device);
	else
		report(VERDICT_FAIL, "UDP 4791",
		       "the NIC's own RoCE device %s takes the packets on %s; turn it off (devlink's "
		       "enable_roce parameter), or use another interface",
		       device, link->name);
}

static bool is_on_port(const char *interface, const struct link *port_link)
{
	struct link link;

	return netlink_get_link(if_nametoindex(interface), &link) == 0 &&
	       link_is_on(&link, port_link->ifindex);
}

/* The addresses of the interface and of its VLANs. Returns how many. */
static unsigned int list_addresses(const struct link *link, struct ip_addr list[ADDRESSES_MAX])
{
	struct ifaddrs *all = NULL;
	unsigned int count = 0;

	getifaddrs(&all);
	for (const struct ifaddrs *each = all; each && count < ADDRESSES_MAX; each = each->ifa_next)
		count += each->ifa_addr && ip_from_socket(each->ifa_addr, &list[count]) &&
			 is_on_port(each->ifa_name, link);
	freeifaddrs(all);
	return count;
}

/* Whether the interface or one of its VLANs has `wanted`, or if that is NULL a usable address. */
static bool has_address(const struct link *link, const struct ip_addr *wanted)
{
	struct ip_addr list[ADDRESSES_MAX];

	if (wanted && link->loopback && ip_is_v4(wanted) && wanted->bytes[12] == IN_LOOPBACKNET)
		return true;
	for (unsigned int i = list_addresses(link, list); i-- > 0;)
		if (wanted ? ip_equal(&list[i], wanted) : !is_link_local(&list[i]))
			return true;
	return false;
}

/* Returns false if UDP port 4791 is taken on an address that a planned udp port would bind. */
static bool examine_bindings(const struct patient *patient, const struct link *link)
{
	const struct port_config *planned = patient->planned;
	char text[IP_TEXT_MAX], owner[UDP_OWNER_MAX];
	struct ip_addr list[ADDRESSES_MAX];
	unsigned int count;

	if (!planned || !patient->driver->uses_sockets)
		return true;
	count = planned->address_count ? planned->address_count : list_addresses(link, list);
	for (unsigned int i = 0; i < count; i++) {
		const struct ip_addr *addr =
			planned->address_count ? &planned->addresses[i].addr : &list[i];

		if (!udp_owner(addr, owner))
			continue;
		report(VERDICT_FAIL, "UDP 4791",
		       "is taken on %s by %s; stop that or, if `uroce run` started it, examine it with "
		       "`uroce run --port %s -- uroce doctor`",
		       ip_format(addr, text), owner, patient->spec);
		return false;
	}
	return true;
}

static void examine_addresses(const struct port_config *planned, const struct link *link)
{
	char text[IP_TEXT_MAX];

	if (!planned->address_count && !has_address(link, NULL))
		report(VERDICT_FAIL, "address",
		       "%s has no IP address; add one with `ip address add ADDR/LEN dev %s`",
		       link->name, link->name);
	for (unsigned int i = 0; i < planned->address_count; i++) {
		const struct ip_addr *addr = &planned->addresses[i].addr;

		if (!has_address(link, addr))
			report(VERDICT_FAIL, "address",
			       "%s does not have the address %s; add it, or leave out --ip",
			       link->name, ip_format(addr, text));
	}
}

static void examine_mtu(const struct patient *patient, const struct link *link)
{
	const uint32_t mtu = link ? MIN(patient->mtu, link->mtu) : patient->mtu;

	if (link && link->mtu < MAX(patient->mtu, ROCE_MTU_MIN + ROCE_OVERHEAD))
		report(VERDICT_FAIL, "MTU",
		       "%s has an MTU of only %u; raise it with `ip link set %s mtu %u`",
		       link->name, link->mtu, link->name,
		       MAX(patient->mtu, ROCE_MTU_MIN + ROCE_OVERHEAD));
	else if (mtu >= FULL_MTU)
		report(VERDICT_OK, "MTU", "%u, for a RoCE MTU of %u", mtu, ROCE_MTU_MAX);
	else if (mtu)
		report(VERDICT_OK, "MTU",
		       "%u, for a RoCE MTU of %u (%u on the whole path is faster)", mtu,
		       port_roce_mtu(mtu), FULL_MTU);
}

static void examine_link(const struct patient *patient, const struct link *link)
{
	const bool is_shared = link && patient->driver->shares_interface;

	if (is_shared ? link->up : patient->link_up)
		report(VERDICT_OK, "link", "up");
	else if (patient->driver->is_point_to_point)
		report(VERDICT_FAIL, "link", "down; start the other end, with --port %s",
		       patient->spec);
	else if (link)
		report(VERDICT_FAIL, "link",
		       "%s is down; run `ip link set %s up`, and check the cable", link->name,
		       link->name);
	else
		report(VERDICT_FAIL, "link",
		       "down; check the cable, or restart the daemon if its interface was deleted");
}

static void examine_plan(struct patient *patient, const char *uroced)
{
	const char *argument = port_argument(patient->spec);

	if (patient->driver->drives_pci && patient->refusal == -EBUSY) {
		report(VERDICT_FAIL, "driver", "%s", patient->why.text);
		if (pci_iommu_group(argument) < 0)
			report(VERDICT_FAIL, "IOMMU",
			       "vfio-pci needs one, and the device is behind none; turn it on in the "
			       "firmware and, on Intel, boot with intel_iommu=on");
		return;
	}
	if (patient->refusal && patient->refusal != -EPERM) {
		report(VERDICT_FAIL, "port", "%s", patient->why.text);
		return;
	}
	if (patient->driver->drives_pci)
		report(VERDICT_OK, "driver", "lends the device to DPDK");
	if (patient->driver->takes_devargs)
		report(VERDICT_NOTE, "driver", "what it needs shows only when uroced starts");
	examine_rights(patient, uroced);
	if (patient->driver->shares_interface)
		patient->ifindex = route_named_interface(argument);
	patient->mtu = patient->planned->mtu;
}

void examine_device(struct patient *patient, const char *uroced)
{
	struct link found;
	const struct link *link;

	report_heading("Device %s on %s, %s", patient->name, patient->spec,
		       patient->planned ? "if it were started" : "running");
	if (patient->planned)
		examine_plan(patient, uroced);
	link = patient->ifindex && netlink_get_link(patient->ifindex, &found) == 0 ? &found : NULL;
	if (link && !patient->mtu)
		patient->mtu = link->mtu;
	if (link || !patient->planned)
		examine_link(patient, link);
	if (link && patient->planned)
		examine_addresses(patient->planned, link);
	examine_mtu(patient, link);
	if (link && examine_bindings(patient, link))
		examine_clash(patient, link);
	if (patient->impairment)
		report(VERDICT_NOTE, "impairment", "%s is in force; end it with `uroce impair off`",
		       patient->impairment);
}
