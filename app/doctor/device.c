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

static void check_clash(const struct target *target, const struct link *link)
{
	char device[NAME_MAX + 1], parent[PATH_MAX], claim[64];

	/* The kernel shows the zero bytes before and after an abstract name as @. */
	snprintf(claim, sizeof(claim), "@" INTERFACE_CLAIM "@", link->ifindex);
	if (target->planned && has_line("/proc/net/unix", claim, false)) {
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
static bool check_bindings(const struct target *target, const struct link *link)
{
	const struct port_config *planned = target->planned;
	char text[IP_TEXT_MAX], owner[UDP_OWNER_MAX];
	struct ip_addr list[ADDRESSES_MAX];
	unsigned int count;

	if (!planned || !target->driver->uses_sockets)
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
		       ip_format(addr, text), owner, target->spec);
		return false;
	}
	return true;
}

static void check_addresses(const struct port_config *planned, const struct link *link)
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

static void check_mtu(const struct target *target, const struct link *link)
{
	const uint32_t mtu = link ? MIN(target->mtu, link->mtu) : target->mtu;

	if (link && link->mtu < MAX(target->mtu, ROCE_MTU_MIN + ROCE_OVERHEAD))
		report(VERDICT_FAIL, "MTU",
		       "%s has an MTU of only %u; raise it with `ip link set %s mtu %u`",
		       link->name, link->mtu, link->name,
		       MAX(target->mtu, ROCE_MTU_MIN + ROCE_OVERHEAD));
	else if (mtu >= FULL_MTU)
		report(VERDICT_OK, "MTU", "%u, for a RoCE MTU of %u", mtu, ROCE_MTU_MAX);
	else if (mtu)
		report(VERDICT_OK, "MTU",
		       "%u, for a RoCE MTU of %u (%u on the whole path is faster)", mtu,
		       port_roce_mtu(mtu), FULL_MTU);
}

static void check_link(const struct target *target, const struct link *link)
{
	const bool is_shared = link && target->driver->shares_interface;

	if (is_shared ? link->up : target->link_up)
		report(VERDICT_OK, "link", "up");
	else if (target->driver->is_point_to_point)
		report(VERDICT_FAIL, "link", "down; start the other end, with --port %s",
		       target->spec);
	else if (link)
		report(VERDICT_FAIL, "link",
		       "%s is down; run `ip link set %s up`, and check the cable", link->name,
		       link->name);
	else
		report(VERDICT_FAIL, "link",
		       "down; check the cable, or restart the daemon if its interface was deleted");
}

static void check_plan(struct target *target, const char *uroced)
{
	const char *argument = port_argument(target->spec);

	if (target->driver->drives_nic && target->refusal == -EBUSY) {
		report(VERDICT_FAIL, "driver", "%s", target->why.text);
		if (pci_iommu_group(argument) < 0)
			report(VERDICT_FAIL, "IOMMU",
			       "vfio-pci needs one, and the device is behind none; turn it on in the "
			       "firmware and, on Intel, boot with intel_iommu=on");
		return;
	}
	if (target->refusal && target->refusal != -EPERM) {
		report(VERDICT_FAIL, "port", "%s", target->why.text);
		return;
	}
	if (target->driver->drives_nic)
		report(VERDICT_OK, "driver", "lends the device to DPDK");
	if (target->driver->takes_devargs)
		report(VERDICT_NOTE, "driver", "what it needs shows only when uroced starts");
	check_rights(target, uroced);
	if (target->driver->shares_interface)
		target->ifindex = route_named_interface(argument);
	target->mtu = target->planned->mtu;
}

void check_device(struct target *target, const char *uroced)
{
	struct link found;
	const struct link *link;

	report_heading("Device %s on %s, %s", target->name, target->spec,
		       target->planned ? "if it were started" : "running");
	if (target->planned)
		check_plan(target, uroced);
	link = target->ifindex && netlink_get_link(target->ifindex, &found) == 0 ? &found : NULL;
	if (link && !target->mtu)
		target->mtu = link->mtu;
	if (link || !target->planned)
		check_link(target, link);
	if (link && target->planned)
		check_addresses(target->planned, link);
	check_mtu(target, link);
	if (link && check_bindings(target, link))
		check_clash(target, link);
	if (target->impairment)
		report(VERDICT_NOTE, "impairment", "%s is in force; end it with `uroce impair off`",
		       target->impairment);
}
