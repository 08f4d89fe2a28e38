/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/netlink.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdalign.h>

#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/if_ether.h>
#include <rte_string_fns.h>

#define REPLY_MAX 32768

void *netlink_begin(struct netlink_request *request, uint16_t type, uint16_t flags, size_t size)
{
	*request = (struct netlink_request){
		.header.nlmsg_len = MNL_NLMSG_HDRLEN,
		.header.nlmsg_type = type,
		.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags,
	};
	return mnl_nlmsg_put_extra_header(&request->header, size);
}

void netlink_put_address(struct netlink_request *request, uint16_t type, const struct ip_addr *addr)
{
	const size_t len = ip_is_v4(addr) ? 4 : sizeof(addr->bytes);

	mnl_attr_put(&request->header, type, len, &addr->bytes[sizeof(addr->bytes) - len]);
}

static int read_replies(struct mnl_socket *socket, mnl_cb_t take, void *arg)
{
	alignas(struct nlmsghdr) char reply[REPLY_MAX];
	int status = MNL_CB_OK;

	while (status == MNL_CB_OK) {
		const ssize_t len = mnl_socket_recvfrom(socket, reply, sizeof(reply));

		status = len < 0 ? MNL_CB_ERROR : mnl_cb_run(reply, (size_t)len, 0, 0, take, arg);
	}
	return status == MNL_CB_ERROR ? -errno : 0;
}

/* Each request has its own socket, so that it cannot read the replies to an earlier one. */
int netlink_talk(struct netlink_request *request, mnl_cb_t take, void *arg)
{
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
	int result;

	if (!socket)
		return -errno;
	if (mnl_socket_sendto(socket, request, request->header.nlmsg_len) < 0)
		result = -errno;
	else
		result = read_replies(socket, take, arg);
	mnl_socket_close(socket);
	return result;
}

static const struct nlattr *find(const void *start, const void *end, uint16_t type)
{
	for (const struct nlattr *attribute = start;
	     mnl_attr_ok(attribute, (int)((const char *)end - (const char *)attribute));
	     attribute = mnl_attr_next(attribute))
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	return NULL;
}

const struct nlattr *netlink_attribute(const struct nlmsghdr *message, size_t size, uint16_t type)
{
	return find(mnl_nlmsg_get_payload_offset(message, size),
		    mnl_nlmsg_get_payload_tail(message), type);
}

static const struct nlattr *nested(const struct nlattr *nest, uint16_t type)
{
	return nest ? find(mnl_attr_get_payload(nest), mnl_attr_next(nest), type) : NULL;
}

bool netlink_read_address(const void *bytes, size_t len, struct ip_addr *addr)
{
	if (len != 4 && len != sizeof(addr->bytes))
		return false;
	*addr = len == 4 ? ip_from_v4(bytes) : ip_from_gid(bytes);
	return true;
}

bool netlink_get_address(const struct nlattr *attribute, struct ip_addr *addr)
{
	return attribute && netlink_read_address(mnl_attr_get_payload(attribute),
						 mnl_attr_get_payload_len(attribute), addr);
}

static const struct nlattr *link_attribute(const struct nlmsghdr *message, uint16_t type)
{
	return netlink_attribute(message, sizeof(struct ifinfomsg), type);
}

static void parse_vlan(const struct nlmsghdr *message, struct link *link)
{
	const struct nlattr *info = link_attribute(message, IFLA_LINKINFO);
	const struct nlattr *parent = link_attribute(message, IFLA_LINK);
	const struct nlattr *kind = nested(info, IFLA_INFO_KIND);
	const struct nlattr *id, *protocol;

	/* A parent in another namespace has an index that means nothing here. */
	if (!parent || !kind || strcmp(mnl_attr_get_str(kind), "vlan") != 0 ||
	    link_attribute(message, IFLA_LINK_NETNSID))
		return;
	id = nested(nested(info, IFLA_INFO_DATA), IFLA_VLAN_ID);
	protocol = nested(nested(info, IFLA_INFO_DATA), IFLA_VLAN_PROTOCOL);
	if (id && protocol && mnl_attr_get_u16(protocol) == htons(ETH_P_8021Q)) {
		link->vlan_id = mnl_attr_get_u16(id);
		link->parent = mnl_attr_get_u32(parent);
	}
}

void netlink_parse_link(const struct nlmsghdr *message, struct link *link)
{
	const struct ifinfomsg *info = mnl_nlmsg_get_payload(message);
	const struct nlattr *name = link_attribute(message, IFLA_IFNAME);
	const struct nlattr *mac = link_attribute(message, IFLA_ADDRESS);
	const struct nlattr *mtu = link_attribute(message, IFLA_MTU);

	*link = (struct link){
		.ifindex = (unsigned int)info->ifi_index,
		.ethernet = info->ifi_type == ARPHRD_ETHER,
		.loopback = info->ifi_flags & IFF_LOOPBACK,
		.up = (info->ifi_flags & IFF_UP) && (info->ifi_flags & IFF_LOWER_UP),
		.promiscuous = info->ifi_flags & IFF_PROMISC,
		.mtu = mtu ? mnl_attr_get_u32(mtu) : 0,
	};
	if (name)
		rte_strlcpy(link->name, mnl_attr_get_str(name), sizeof(link->name));
	if (mac && mnl_attr_get_payload_len(mac) == MAC_LEN)
		memcpy(link->mac, mnl_attr_get_payload(mac), MAC_LEN);
	parse_vlan(message, link);
}

static int take_link(const struct nlmsghdr *message, void *link)
{
	netlink_parse_link(message, link);
	return MNL_CB_OK;
}

int netlink_get_link(unsigned int ifindex, struct link *link)
{
	struct netlink_request request;
	struct ifinfomsg *info = netlink_begin(&request, RTM_GETLINK, 0, sizeof(*info));

	*link = (struct link){0};
	info->ifi_index = (int)ifindex;
	return netlink_talk(&request, take_link, link);
}
