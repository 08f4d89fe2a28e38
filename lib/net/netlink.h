/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking the kernel about its network. Functions return 0 or a negative errno. */
#pragma once

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "net/socket.h"
#include "net/types.h"

struct netlink_request {
	struct nlmsghdr header;
	uint8_t rest[256];
};

struct link {
	unsigned int ifindex;
	char name[IF_NAMESIZE];
	bool ethernet;
	bool loopback;
	bool up; /* and has a carrier */
	bool promiscuous;
	uint8_t mac[MAC_LEN];
	uint32_t mtu;
	uint16_t vlan_id;    /* of an 802.1Q interface, else 0 */
	unsigned int parent; /* of the same */
};

/* Starts a request, and returns its zeroed fixed part of `size` bytes. */
void *netlink_begin(struct netlink_request *request, uint16_t type, uint16_t flags, size_t size);

void netlink_put_address(struct netlink_request *request, uint16_t type,
			 const struct ip_addr *addr);

/* Sends the request and gives each reply to `take`, which may be NULL. */
int netlink_talk(struct netlink_request *request, mnl_cb_t take, void *arg);

/* The attribute of a message with a fixed part of `size` bytes, or NULL. */
const struct nlattr *netlink_attribute(const struct nlmsghdr *message, size_t size, uint16_t type);

/* Reads four or sixteen bytes as an address. */
bool netlink_read_address(const void *bytes, size_t len, struct ip_addr *addr);
bool netlink_get_address(const struct nlattr *attribute, struct ip_addr *addr);

void netlink_parse_link(const struct nlmsghdr *message, struct link *link);
int netlink_get_link(unsigned int ifindex, struct link *link);

/* Whether `link` is that interface, or a VLAN directly on it. */
static inline bool link_is_on(const struct link *link, unsigned int ifindex)
{
	return link->ifindex == ifindex || (link->vlan_id && link->parent == ifindex);
}
