/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/ethdev/ethdev.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <event2/event.h>
#include <rte_dev.h>

#include "dpdk/eal_log.h"
#include "net/interface.h"
#include "net/netlink.h"
#include "port/firewall/firewall.h"
#include "wire/layout.h"

#define DESCRIPTORS 1024
/* A queue's descriptors (twice as many for af_xdp), its worker's cache, and what the engine holds.
 */
#define MBUFS_PER_QUEUE 3072U
#define MBUFS_SHARED 2048U
#define MBUF_CACHE 128
#define MBUF_OVERHEAD 512U
/* NICs count a buffer in whole KiB, and scatter a frame that might not fit with two tags and CRC.
 */
#define ROOM_UNIT 1024U
#define FRAMING (ETHERNET_LEN + 2 * VLAN_TAG_LEN + RTE_ETHER_CRC_LEN)
/* AF_XDP takes the pool as an array of pages, each an mbuf behind the pool's own header. */
#define AF_XDP_MBUF (4096U - RTE_CACHE_LINE_SIZE)
#define RSS_FIELDS (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP)

static unsigned int names_taken;

static unsigned int pool_size(unsigned int queues)
{
	return MBUFS_SHARED + MBUFS_PER_QUEUE * RTE_MAX(1U, RTE_MIN(queues, PORT_QUEUES_MAX));
}

static uint32_t room_for(uint32_t mtu)
{
	return RTE_ALIGN_CEIL(RTE_MAX(mtu + FRAMING, (uint32_t)FRAME_MAX), ROOM_UNIT);
}

size_t ethdev_memory(const struct port_config *config)
{
	/* A virtual device may bring the MTU of a kernel interface with it. */
	const uint32_t mtu = port_argument(config->spec, &vdev_kind)
				     ? RTE_MAX(config->mtu, JUMBO_MTU)
				     : config->mtu;

	if (port_argument(config->spec, &loop_kind))
		return 0;
	/* Without huge pages, a pool reserves whole pages for each object that is larger than one.
	 */
	return pool_size(config->queues) *
	       RTE_ALIGN_CEIL((size_t)room_for(mtu) + MBUF_OVERHEAD, (size_t)getpagesize());
}

static int fail(struct error *error, int result, const char *action)
{
	const int code = result < 0 ? -result : EINVAL;

	return error_set(error, code, "DPDK could not %s (%s); " SEE_DPDK_LOG, action,
			 eal_log_cause(code));
}

int ethdev_adopt(struct port *port, const char *name, struct rte_eth_dev_info *info,
		 struct error *error)
{
	int result = rte_eth_dev_get_port_by_name(name, &port->ethdev);

	if (result == 0)
		result = rte_eth_dev_info_get(port->ethdev, info);
	if (result)
		return fail(error, result, "drive the device as an Ethernet port");
	port->device = info->device;
	return 0;
}

int ethdev_create(struct port *port, const char *devargs, struct rte_eth_dev_info *info,
		  struct error *error)
{
	const int driver_len = (int)strcspn(devargs, ",");
	char name[RTE_ETH_NAME_MAX_LEN];
	char *named;
	int result;

	(void)snprintf(name, sizeof(name), "%.*s_%u", driver_len, devargs, names_taken++);
	if (asprintf(&named, "%s%s", name, &devargs[driver_len]) < 0)
		return error_set(error, ENOMEM, "out of memory");
	result = rte_dev_probe(named);
	free(named);
	if (result)
		return error_set(error, EINVAL,
				 "DPDK could not make the device %.*s (%s); check its arguments, "
				 "and that its driver is installed",
				 driver_len, devargs, eal_log_cause(EINVAL));
	return ethdev_adopt(port, name, info, error);
}

unsigned int ethdev_queues(const struct port *port, const struct rte_eth_dev_info *info)
{
	const unsigned int available = RTE_MIN(info->max_rx_queues, info->max_tx_queues);

	return RTE_MIN(port->abilities.queues, available);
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
	const int result = interface_check_rights("sharing a kernel interface", copies, error);

	port->ifindex = info->if_index;
	return result == 0 && copies ? firewall_open(port, error) : result;
}

int ethdev_make_pool(struct port *port, bool for_af_xdp, struct error *error)
{
	/* Only the host's frames, and a NIC's own rule, call for more than RoCE does. */
	const uint32_t mtu = port->config.host_if ? port->mtu_max : port->config.mtu;
	const uint32_t size =
		for_af_xdp ? AF_XDP_MBUF
			   : sizeof(struct rte_mbuf) + RTE_PKTMBUF_HEADROOM + room_for(mtu);
	char name[RTE_MEMPOOL_NAMESIZE];
	int result;

	(void)snprintf(name, sizeof(name), "uroce_receive_%u", names_taken++);
	port->pool =
		rte_mempool_create_empty(name, pool_size(port->abilities.queues), size, MBUF_CACHE,
					 sizeof(struct rte_pktmbuf_pool_private), SOCKET_ID_ANY,
					 for_af_xdp ? RTE_MEMPOOL_F_NO_SPREAD : 0);
	if (!port->pool)
		return fail(error, -rte_errno, "make the receive pool");
	rte_pktmbuf_pool_init(port->pool, NULL);
	result = rte_mempool_populate_default(port->pool);
	if (result < 0)
		return fail(error, result, "make the receive buffers");
	rte_mempool_obj_iter(port->pool, rte_pktmbuf_init, NULL);
	return 0;
}

static int configure(struct port *port, const struct ethdev_options *options,
		     const struct rte_eth_dev_info *info)
{
	const uint16_t queues = (uint16_t)options->queues;
	struct rte_eth_conf conf = {
		.rxmode.mtu = options->mtu,
		.rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM,
		.txmode.offloads = info->tx_offload_capa &
				   (RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_IPV4_CKSUM),
	};

	if (queues > 1 && (info->flow_type_rss_offloads & RSS_FIELDS)) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = info->flow_type_rss_offloads & RSS_FIELDS;
	}
	return rte_eth_dev_configure(port->ethdev, queues, queues, &conf);
}

static int set_up_queues(struct port *port, unsigned int queues)
{
	const unsigned int node = (unsigned int)SOCKET_ID_ANY;
	uint16_t rx = DESCRIPTORS, tx = DESCRIPTORS;
	int result = rte_eth_dev_adjust_nb_rx_tx_desc(port->ethdev, &rx, &tx);

	for (unsigned int i = 0; result == 0 && i < queues; i++) {
		result = rte_eth_rx_queue_setup(port->ethdev, i, rx, node, NULL, port->pool);
		if (result == 0)
			result = rte_eth_tx_queue_setup(port->ethdev, i, tx, node, NULL);
	}
	return result;
}

/* Starting a device forces its own idea of promiscuous mode on the kernel interface beneath. */
static void set_promiscuous(struct port *port, unsigned int ifindex, bool wanted)
{
	struct link link;
	const bool was = ifindex && netlink_get_link(ifindex, &link) == 0 && link.promiscuous;

	if (wanted || was)
		port->made_promiscuous = rte_eth_promiscuous_enable(port->ethdev) == 0 && !was;
}

int ethdev_start(struct port *port, const struct ethdev_options *options, struct error *error)
{
	struct rte_eth_dev_info info;
	int result = rte_eth_dev_info_get(port->ethdev, &info);

	if (result)
		return fail(error, result, "describe the port");
	if (!port->pool && ethdev_make_pool(port, ethdev_is_af_xdp(&info), error) < 0)
		return -ENOMEM;
	result = configure(port, options, &info);
	if (result)
		return fail(error, result, "configure the port");
	result = set_up_queues(port, options->queues);
	if (result)
		return fail(error, result, "set up the port's queues");
	set_promiscuous(port, info.if_index, options->promiscuous);
	result = rte_eth_dev_start(port->ethdev);
	return result ? fail(error, result, "start the port") : 0;
}

static void poll_link(evutil_socket_t fd, short what, void *arg)
{
	struct port *port = arg;
	struct rte_eth_link link;

	(void)fd;
	(void)what;
	if (rte_eth_link_get_nowait(port->ethdev, &link) < 0)
		return;
	if (link.link_status && !port->wire_up)
		port->state.speed_mbps =
			link.link_speed && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN
				? link.link_speed
				: UNKNOWN_SPEED_MBPS;
	port_set_link(port, link.link_status);
}

int ethdev_start_polled(struct port *port, const struct ethdev_options *options,
			struct error *error)
{
	const int result = ethdev_start(port, options, error);
	struct rte_eth_dev_info info;

	if (result)
		return result;
	if (rte_eth_dev_info_get(port->ethdev, &info))
		return fail(error, -EIO, "describe the port");
	port->abilities.queues = options->queues;
	return ethdev_follow_polled(port, info.tx_offload_capa, error);
}

int ethdev_follow_polled(struct port *port, uint64_t tx_offloads, struct error *error)
{
	static const struct timeval link_interval = {.tv_usec = 200000};
	struct rte_ether_addr mac;

	if (rte_eth_macaddr_get(port->ethdev, &mac))
		return fail(error, -EIO, "describe the port");
	memcpy(port->state.mac, mac.addr_bytes, MAC_LEN);
	port->abilities.chains = tx_offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	port->abilities.fills_checksum = tx_offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM;
	port->receives_all = true;
	port->lacks_rx_interrupt = true;
	/* For neighbour discovery and RoCE groups. A device without the switch filters nothing. */
	(void)rte_eth_allmulticast_enable(port->ethdev);

	port->link_timer = event_new(port->hooks.events, -1, EV_PERSIST, poll_link, port);
	if (!port->link_timer || event_add(port->link_timer, &link_interval) < 0)
		return error_set(error, ENOMEM, "out of memory");
	poll_link(-1, 0, port);
	return 0;
}

void ethdev_close(struct port *port)
{
	if (port->link_timer)
		event_free(port->link_timer);
	port->link_timer = NULL;
	if (!port->device)
		return;
	if (port->made_promiscuous)
		(void)rte_eth_promiscuous_disable(port->ethdev);
	(void)rte_eth_dev_stop(port->ethdev);
	(void)rte_eth_dev_close(port->ethdev);
	(void)rte_dev_remove(port->device);
	port->device = NULL;
}

void ethdev_follow_mac(struct port *port)
{
	struct rte_ether_addr mac;

	memcpy(mac.addr_bytes, port->state.mac, MAC_LEN);
	if (port->device && rte_eth_dev_default_mac_addr_set(port->ethdev, &mac) != 0)
		port->made_promiscuous |= rte_eth_promiscuous_enable(port->ethdev) == 0;
}

void ethdev_add_drops(struct port *port, struct port_drops *drops)
{
	struct rte_eth_stats stats;

	if (!port->device || rte_eth_stats_get(port->ethdev, &stats) != 0)
		return;
	drops->rx_missed += stats.imissed;
	drops->rx_no_mbuf += stats.rx_nombuf;
	drops->tx_errors += stats.oerrors;
}

uint16_t ethdev_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			uint16_t room)
{
	return rte_eth_rx_burst(port->ethdev, (uint16_t)queue, frames, room);
}

uint16_t ethdev_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			 uint16_t count)
{
	return rte_eth_tx_burst(port->ethdev, (uint16_t)queue, frames, count);
}
