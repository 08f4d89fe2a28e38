/* SPDX-License-Identifier: BSD-3-Clause */
/* What we ask of a device that is ours to configure. */
#include <errno.h>

#include "dpdk/eal_log.h"
#include "net/netlink.h"
#include "net/port.h"
#include "port/ethdev/ethdev.h"

#define RSS_FIELDS (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP)
#define CHAIN_MBUFS 3
#define PAUSE_QUANTA 0x680 /* ixgbe's default */

/* Either offload rules out a driver's vector transmit, which short frames need more than chains. */
uint64_t ethdev_tx_offloads(const struct port *port, const struct rte_eth_dev_info *info)
{
	const uint16_t segments = info->tx_desc_lim.nb_mtu_seg_max;

	if (port_roce_mtu(port->state.mtu) < ROCE_MTU_MAX / 2 ||
	    (segments && segments < CHAIN_MBUFS))
		return 0;
	return info->tx_offload_capa &
	       (RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_IPV4_CKSUM);
}

/* mlx5 writes the MTU that it is configured with to the kernel's interface, and leaves it there. */
static uint32_t device_mtu(const struct port *port)
{
	const struct ethdev *self = port->priv;
	struct link link;

	if (!self->isolated)
		return self->mtu;
	return netlink_get_link(port->ifindex, &link) == 0 ? link.mtu : port->device_mtu;
}

static struct rte_eth_conf describe(const struct port *port, const struct rte_eth_dev_info *info)
{
	const struct ethdev *self = port->priv;
	struct rte_eth_conf conf = {
		.rxmode.mtu = device_mtu(port),
		.rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM,
		.txmode.offloads = ethdev_tx_offloads(port, info),
		.intr_conf.rxq = self->wants_interrupts,
		.intr_conf.rmv = info->dev_flags && (*info->dev_flags & RTE_ETH_DEV_INTR_RMV),
	};

	if (port->abilities.queues > 1 && (info->flow_type_rss_offloads & RSS_FIELDS)) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = info->flow_type_rss_offloads & RSS_FIELDS;
	}
	/* Drivers offer PFC only with DCB. Every priority is in class 0, which has all our queues.
	 */
	if (port->config.has_pfc) {
		conf.rxmode.mq_mode |= RTE_ETH_MQ_RX_DCB;
		conf.txmode.mq_mode = RTE_ETH_MQ_TX_DCB;
		conf.rx_adv_conf.dcb_rx_conf.nb_tcs = RTE_ETH_4_TCS;
		conf.tx_adv_conf.dcb_tx_conf.nb_tcs = RTE_ETH_4_TCS;
		conf.dcb_capability_en = RTE_ETH_DCB_PFC_SUPPORT;
	}
	return conf;
}

static int set_up_queues(const struct port *port)
{
	const struct port_abilities *abilities = &port->abilities;
	const unsigned int node = (unsigned int)abilities->node;
	const uint16_t id = ((const struct ethdev *)port->priv)->id;
	int result = 0;

	for (unsigned int i = 0; result == 0 && i < abilities->queues; i++) {
		result = rte_eth_rx_queue_setup(id, (uint16_t)i, abilities->rx_descriptors, node,
						NULL, port->pool);
		if (result == 0)
			result = rte_eth_tx_queue_setup(id, (uint16_t)i, abilities->tx_descriptors,
							node, NULL);
	}
	return result;
}

/* Starting a device overwrites the promiscuous mode of the kernel interface beneath it. */
static void set_promiscuous(struct ethdev *self, unsigned int ifindex)
{
	struct link link;
	const bool was = ifindex && netlink_get_link(ifindex, &link) == 0 && link.promiscuous;

	if (self->promiscuous || was)
		self->made_promiscuous |= rte_eth_promiscuous_enable(self->id) == 0 && !was;
}

static int configure_and_start(struct port *port, const struct rte_eth_dev_info *info,
			       struct error *error)
{
	const uint16_t queues = (uint16_t)port->abilities.queues;
	const struct rte_eth_conf conf = describe(port, info);
	struct ethdev *self = port->priv;
	int result;

	eal_log_clear();
	result = rte_eth_dev_configure(self->id, queues, queues, &conf);
	if (result)
		return eal_error(error, result,
				 port->config.has_pfc ? "configure the port for --pfc"
						      : "configure the port");
	result = set_up_queues(port);
	if (result)
		return eal_error(error, result, "set up the port's queues");
	/* Some drivers learn the MTU only from this, and others only from the configuration. */
	result = self->mtu ? rte_eth_dev_set_mtu(self->id, (uint16_t)self->mtu) : 0;
	if (result && result != -ENOTSUP)
		return eal_error(error, result, "set the port's MTU");
	if (!self->isolated)
		set_promiscuous(self, info->if_index);
	result = rte_eth_dev_start(self->id);
	return result ? eal_error(error, result, "start the port") : 0;
}

/* The driver's own watermarks suit its buffer. */
static int enable_pfc(const struct port *port, struct error *error)
{
	const uint16_t id = ((const struct ethdev *)port->priv)->id;
	struct rte_eth_pfc_conf conf = {.priority = port->config.pfc_priority};
	int result;

	(void)rte_eth_dev_flow_ctrl_get(id, &conf.fc);
	conf.fc.mode = RTE_ETH_FC_FULL;
	conf.fc.pause_time = conf.fc.pause_time ? conf.fc.pause_time : PAUSE_QUANTA;
	result = rte_eth_dev_priority_flow_ctrl_set(id, &conf);
	if (result == -ENOTSUP || result == -ENOSYS)
		return error_set(error, ENOTSUP,
				 "DPDK's driver for this NIC has no priority flow control; leave "
				 "out --pfc");
	return result ? eal_error(error, result, "turn priority flow control on") : 0;
}

int ethdev_configure(struct port *port, struct error *error)
{
	struct ethdev *self = port->priv;
	struct rte_eth_dev_info info;
	int result = rte_eth_dev_info_get(self->id, &info);

	if (result)
		return eal_error(error, result, "describe the port");
	result = configure_and_start(port, &info, error);
	/* Only trying shows whether the device has a vector for each queue. */
	if (result && self->wants_interrupts && !port->opened) {
		self->wants_interrupts = false;
		result = configure_and_start(port, &info, error);
	}
	if (result)
		return result;
	port->lacks_rx_interrupt = !self->wants_interrupts || !ethdev_interrupts_connect(port);
	/* For neighbour discovery and RoCE groups. A device that refuses has no such filter. */
	if (!self->isolated)
		(void)rte_eth_allmulticast_enable(self->id);
	return port->config.has_pfc ? enable_pfc(port, error) : 0;
}
