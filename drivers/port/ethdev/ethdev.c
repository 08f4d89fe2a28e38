/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/ethdev/ethdev.h"

#include <errno.h>

#include <rte_ip.h>

#include "dpdk/eal_log.h"
#include "net/interface.h"
#include "net/netlink.h"
#include "net/port.h"
#include "port/firewall/firewall.h"

#define DESCRIPTORS 1024
#define RSS_FIELDS (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP)
#define LINK_POLL_US 200000

int ethdev_adopt(struct port *port, const char *name, struct rte_eth_dev_info *info,
		 struct error *error)
{
	struct ethdev *self = port->priv;
	int result = rte_eth_dev_get_port_by_name(name, &self->id);

	if (result == 0)
		result = rte_eth_dev_info_get(self->id, info);
	if (result)
		return eal_error(error, result, "drive the device as an Ethernet port");
	self->device = info->device;
	return 0;
}

bool ethdev_is_af_xdp(const struct rte_eth_dev_info *info)
{
	return strcmp(info->driver_name, "net_af_xdp") == 0;
}

int ethdev_share_interface(struct port *port, const struct rte_eth_dev_info *info,
			   struct error *error)
{
	/* Other drivers take their frames away from the kernel, whose firewall then has no say. */
	const bool copies = strcmp(info->driver_name, "net_pcap") == 0 ||
			    strcmp(info->driver_name, "net_af_packet") == 0;
	struct ethdev *self = port->priv;
	const int result = interface_check_rights("sharing a kernel interface", copies, error);

	port->ifindex = info->if_index;
	return result == 0 && copies ? firewall_open(port, &self->firewall, error) : result;
}

static int configure(uint16_t id, const struct rte_eth_dev_info *info, uint16_t queues,
		     uint32_t mtu)
{
	struct rte_eth_conf conf = {
		.rxmode.mtu = mtu,
		.rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM,
		.txmode.offloads = info->tx_offload_capa &
				   (RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_IPV4_CKSUM),
	};

	if (queues > 1 && (info->flow_type_rss_offloads & RSS_FIELDS)) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = info->flow_type_rss_offloads & RSS_FIELDS;
	}
	return rte_eth_dev_configure(id, queues, queues, &conf);
}

static int set_up_queues(uint16_t id, uint16_t queues, struct rte_mempool *pool)
{
	const unsigned int node = (unsigned int)SOCKET_ID_ANY;
	uint16_t rx = DESCRIPTORS, tx = DESCRIPTORS;
	int result = rte_eth_dev_adjust_nb_rx_tx_desc(id, &rx, &tx);

	for (uint16_t i = 0; result == 0 && i < queues; i++) {
		result = rte_eth_rx_queue_setup(id, i, rx, node, NULL, pool);
		if (result == 0)
			result = rte_eth_tx_queue_setup(id, i, tx, node, NULL);
	}
	return result;
}

/* Starting a device overwrites the promiscuous mode of the kernel interface beneath it. */
static void set_promiscuous(struct ethdev *self, unsigned int ifindex, bool wanted)
{
	struct link link;
	const bool was = ifindex && netlink_get_link(ifindex, &link) == 0 && link.promiscuous;

	if (wanted || was)
		self->made_promiscuous = rte_eth_promiscuous_enable(self->id) == 0 && !was;
}

int ethdev_start(struct port *port, const struct rte_eth_dev_info *info, uint32_t mtu,
		 bool promiscuous, struct error *error)
{
	const uint16_t available = RTE_MIN(info->max_rx_queues, info->max_tx_queues);
	const uint16_t queues = RTE_MIN((uint16_t)port->abilities.queues, available);
	struct ethdev *self = port->priv;
	int result;

	port->abilities.queues = queues;
	if (port_make_pool(port, ethdev_is_af_xdp(info), error) < 0)
		return -ENOMEM;
	result = configure(self->id, info, queues, mtu);
	if (result)
		return eal_error(error, result, "configure the port");
	result = set_up_queues(self->id, queues, port->pool);
	if (result)
		return eal_error(error, result, "set up the port's queues");
	set_promiscuous(self, info->if_index, promiscuous);
	result = rte_eth_dev_start(self->id);
	if (result)
		return eal_error(error, result, "start the port");
	return ethdev_attach(port, info->tx_offload_capa, error);
}

static void poll_link(void *arg)
{
	struct port *port = arg;
	const struct ethdev *self = port->priv;
	struct rte_eth_link link;

	if (rte_eth_link_get_nowait(self->id, &link) < 0)
		return;
	if (link.link_status && !port->wire_up)
		port->state.speed_mbps =
			link.link_speed && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN
				? link.link_speed
				: UNKNOWN_SPEED_MBPS;
	port_set_link(port, link.link_status);
}

int ethdev_attach(struct port *port, uint64_t tx_offloads, struct error *error)
{
	const struct ethdev *self = port->priv;
	struct rte_ether_addr mac;

	if (rte_eth_macaddr_get(self->id, &mac))
		return eal_error(error, -EIO, "describe the port");
	memcpy(port->state.mac, mac.addr_bytes, MAC_LEN);
	port->abilities.chains = tx_offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	port->abilities.fills_checksum = tx_offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM;
	port->receives_all = true;
	port->lacks_rx_interrupt = true;
	/* For neighbour discovery and RoCE groups. A device that refuses has no multicast filter.
	 */
	(void)rte_eth_allmulticast_enable(self->id);

	if (!port_add_event(port, -1, LINK_POLL_US, poll_link, port))
		return error_set(error, ENOMEM, "out of memory");
	poll_link(port);
	return 0;
}

void ethdev_close(struct port *port)
{
	struct ethdev *self = port->priv;

	firewall_close(self->firewall);
	if (!self->device)
		return;
	if (self->made_promiscuous)
		(void)rte_eth_promiscuous_disable(self->id);
	(void)rte_eth_dev_stop(self->id);
	(void)rte_eth_dev_close(self->id);
	(void)rte_dev_remove(self->device);
}

void ethdev_read_drops(struct port *port, uint64_t drops[PORT_DROPS])
{
	const struct ethdev *self = port->priv;
	struct rte_eth_stats stats;

	if (!self->device || rte_eth_stats_get(self->id, &stats) != 0)
		return;
	drops[PORT_RX_MISSED] += stats.imissed;
	drops[PORT_RX_NO_MBUF] += stats.rx_nombuf;
	drops[PORT_TX_ERRORS] += stats.oerrors;
}

int ethdev_update_gids(struct port *port, struct error *error)
{
	const struct ethdev *self = port->priv;

	return self->firewall ? firewall_update_gids(self->firewall, error) : 0;
}

void ethdev_update_mac(struct port *port)
{
	struct ethdev *self = port->priv;
	struct rte_ether_addr mac;

	memcpy(mac.addr_bytes, port->state.mac, MAC_LEN);
	if (self->device && rte_eth_dev_default_mac_addr_set(self->id, &mac) != 0)
		self->made_promiscuous |= rte_eth_promiscuous_enable(self->id) == 0;
}

void ethdev_resolved(struct port *port, const struct ip_addr *src, const struct ip_addr *dst)
{
	const struct ethdev *self = port->priv;

	if (self->firewall)
		firewall_announce(self->firewall, src, dst);
}

uint16_t ethdev_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			uint16_t room)
{
	return rte_eth_rx_burst(((struct ethdev *)port->priv)->id, (uint16_t)queue, frames, room);
}

static void offload_checksum(struct rte_mbuf *frame)
{
	uint16_t type;
	const unsigned int len = frame_l2_len(frame, &type);
	struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, struct rte_ipv4_hdr *, len);

	if (type != RTE_ETHER_TYPE_IPV4)
		return;
	ip->hdr_checksum = 0;
	frame->l2_len = len;
	frame->l3_len = rte_ipv4_hdr_len(ip);
	frame->ol_flags |= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
}

uint16_t ethdev_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			 uint16_t count)
{
	for (uint16_t i = 0; port->abilities.fills_checksum && i < count; i++)
		offload_checksum(frames[i]);
	return rte_eth_tx_burst(((struct ethdev *)port->priv)->id, (uint16_t)queue, frames, count);
}
