/* SPDX-License-Identifier: BSD-3-Clause */
/* The flow rules of a NIC that the kernel goes on using: RoCE for our addresses, and no more. */
#include <rte_errno.h>
#include <rte_flow.h>

#include "net/gids.h"
#include "port/ethdev/ethdev.h"

#define IPV4_AT (sizeof(struct ip_addr) - sizeof(uint32_t))

/* A rule that names no VLAN takes frames with any tag or none. */
static int add_rule(const struct port *port, const struct ip_addr *dst, const struct ip_addr *mask,
		    struct error *error)
{
	const bool v4 = ip_is_v4(dst);
	const struct rte_flow_item_udp udp = {.hdr.dst_port = RTE_BE16(ROCE_UDP_PORT)};
	const struct rte_flow_item_udp udp_mask = {.hdr.dst_port = UINT16_MAX};
	struct rte_flow_item_ipv4 ipv4 = {0}, ipv4_mask = {0};
	struct rte_flow_item_ipv6 ipv6 = {0}, ipv6_mask = {0};
	const struct rte_flow_item pattern[] = {
		{.type = RTE_FLOW_ITEM_TYPE_ETH},
		v4 ? (struct rte_flow_item){RTE_FLOW_ITEM_TYPE_IPV4, &ipv4, NULL, &ipv4_mask}
		   : (struct rte_flow_item){RTE_FLOW_ITEM_TYPE_IPV6, &ipv6, NULL, &ipv6_mask},
		{RTE_FLOW_ITEM_TYPE_UDP, &udp, NULL, &udp_mask},
		{.type = RTE_FLOW_ITEM_TYPE_END},
	};
	uint16_t queues[PORT_QUEUES_MAX];
	const struct rte_flow_action_rss rss = {
		.types = v4 ? RTE_ETH_RSS_NONFRAG_IPV4_UDP : RTE_ETH_RSS_NONFRAG_IPV6_UDP,
		.queue_num = port->abilities.queues,
		.queue = queues,
	};
	const struct rte_flow_action actions[] = {{RTE_FLOW_ACTION_TYPE_RSS, &rss},
						  {.type = RTE_FLOW_ACTION_TYPE_END}};
	struct rte_flow_error why = {0};
	char text[IP_TEXT_MAX];

	for (unsigned int i = 0; i < RTE_DIM(queues); i++)
		queues[i] = (uint16_t)i;
	memcpy(&ipv4.hdr.dst_addr, &dst->bytes[IPV4_AT], sizeof(uint32_t));
	memcpy(&ipv4_mask.hdr.dst_addr, &mask->bytes[IPV4_AT], sizeof(uint32_t));
	memcpy(&ipv6.hdr.dst_addr, dst, sizeof(*dst));
	memcpy(&ipv6_mask.hdr.dst_addr, mask, sizeof(*mask));
	if (rte_flow_create(((const struct ethdev *)port->priv)->id,
			    &(struct rte_flow_attr){.ingress = 1}, pattern, actions, &why))
		return 0;
	return error_set(error, rte_errno, "the NIC refused the flow rule for RoCE to %s (%s)",
			 ip_format(dst, text), why.message ? why.message : strerror(rte_errno));
}

int ethdev_update_flows(struct port *port, struct error *error)
{
	static const struct ip_addr groups4 = {.bytes = {[10] = 0xff, 0xff, 0xe0}};
	static const struct ip_addr mask4 = {.bytes = {[IPV4_AT] = 0xf0}};
	static const struct ip_addr groups6 = {.bytes = {0xff}};
	const struct port_gid *gids = port->state.gids;
	struct ip_addr whole;
	int result;

	memset(&whole, 0xff, sizeof(whole));
	(void)rte_flow_flush(((const struct ethdev *)port->priv)->id, &(struct rte_flow_error){0});
	result = add_rule(port, &groups4, &mask4, error);
	if (result == 0)
		result = add_rule(port, &groups6, &groups6, error);
	for (int i = 0; result == 0 && i < PORT_GIDS; i++)
		if (gids[i].valid && gids_find(gids, &gids[i].addr) == i)
			result = add_rule(port, &gids[i].addr, &whole, error);
	return result;
}
