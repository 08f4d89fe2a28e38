/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/ethdev/ethdev.h"

#include <errno.h>
#include <stdlib.h>

#include <rte_string_fns.h>

#include "dpdk/eal_log.h"
#include "net/interface.h"
#include "net/port.h"
#include "port/firewall/firewall.h"

#define POLL_US 200000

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
	rte_strlcpy(self->name, name, sizeof(self->name));
	ethdev_watch_events(self);
	return 0;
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

int ethdev_start(struct port *port, const struct rte_eth_dev_info *info, struct error *error)
{
	const unsigned int available = RTE_MIN(info->max_rx_queues, info->max_tx_queues);
	struct port_abilities *abilities = &port->abilities;
	struct ethdev *self = port->priv;
	int result;

	abilities->queues = RTE_MIN(abilities->queues, available);
	abilities->rx_descriptors = abilities->tx_descriptors = PORT_DESCRIPTORS;
	result = rte_eth_dev_adjust_nb_rx_tx_desc(self->id, &abilities->rx_descriptors,
						  &abilities->tx_descriptors);
	if (result)
		return eal_error(error, result, "size the port's queues");
	if (port_make_pool(port, ethdev_is_af_xdp(info), error) < 0)
		return -ENOMEM;
	if (self->wants_interrupts && ethdev_interrupts_open(port) < 0)
		return error_set(error, EMFILE, "out of descriptors; raise `ulimit -n`");
	result = ethdev_configure(port, error);
	return result ? result : ethdev_attach(port, ethdev_tx_offloads(port, info), error);
}

static void poll_device(void *arg)
{
	struct port *port = arg;
	const struct ethdev *self = port->priv;
	struct rte_eth_link link;

	if (self->device)
		ethdev_recover(port);
	if (!ethdev_is_running(self) || rte_eth_link_get_nowait(self->id, &link) < 0)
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
	struct ethdev *self = port->priv;
	struct rte_ether_addr mac;

	if (rte_eth_macaddr_get(self->id, &mac))
		return eal_error(error, -EIO, "describe the port");
	memcpy(port->state.mac, mac.addr_bytes, MAC_LEN);
	port->abilities.chains = tx_offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	port->abilities.fills_checksum = tx_offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM;
	port->receives_all = true;
	self->state = ETHDEV_RUNNING;

	if (!port_add_event(port, -1, POLL_US, poll_device, port))
		return error_set(error, ENOMEM, "out of memory");
	poll_device(port);
	return 0;
}

void ethdev_release(struct port *port)
{
	struct ethdev *self = port->priv;

	ethdev_unwatch_events(self);
	if (self->made_promiscuous)
		(void)rte_eth_promiscuous_disable(self->id);
	(void)rte_eth_dev_stop(self->id);
	(void)rte_eth_dev_close(self->id);
	ethdev_dma_unmap_all(port);
	(void)rte_dev_remove(self->device);
	self->device = NULL;
}

void ethdev_close(struct port *port)
{
	struct ethdev *self = port->priv;

	firewall_close(self->firewall);
	if (self->device)
		ethdev_release(port);
	ethdev_interrupts_close(port);
}

void ethdev_read_drops(struct port *port, uint64_t drops[PORT_DROPS])
{
	struct ethdev *self = port->priv;
	struct rte_eth_stats stats;

	if (self->device && ethdev_is_running(self) && rte_eth_stats_get(self->id, &stats) == 0) {
		self->drops[PORT_RX_MISSED] = stats.imissed;
		self->drops[PORT_RX_NO_MBUF] = stats.rx_nombuf;
		self->drops[PORT_TX_ERRORS] = stats.oerrors;
	}
	for (enum port_drop drop = 0; drop < PORT_DROPS; drop++)
		drops[drop] += self->earlier_drops[drop] + self->drops[drop];
}

void ethdev_read_counters(struct port *port, port_counter_fn *take, void *arg)
{
	const struct ethdev *self = port->priv;
	const int count = self->device && ethdev_is_running(self)
				  ? rte_eth_xstats_get_names(self->id, NULL, 0)
				  : 0;
	struct rte_eth_xstat_name *names;
	struct rte_eth_xstat *values;

	if (count <= 0)
		return;
	names = calloc((size_t)count, sizeof(*names));
	values = calloc((size_t)count, sizeof(*values));
	if (names && values &&
	    rte_eth_xstats_get_names(self->id, names, (unsigned int)count) == count &&
	    rte_eth_xstats_get(self->id, values, (unsigned int)count) == count)
		for (int i = 0; i < count; i++)
			take(arg, names[values[i].id].name, values[i].value);
	free(names);
	free(values);
}

int ethdev_update_gids(struct port *port, struct error *error)
{
	const struct ethdev *self = port->priv;

	if (self->isolated && ethdev_is_running(self))
		return ethdev_update_flows(port, error);
	return self->firewall ? firewall_update_gids(self->firewall, error) : 0;
}

void ethdev_update_mac(struct port *port)
{
	struct ethdev *self = port->priv;
	struct rte_ether_addr mac, current;

	memcpy(mac.addr_bytes, port->state.mac, MAC_LEN);
	if (!self->device || !ethdev_is_running(self) ||
	    (rte_eth_macaddr_get(self->id, &current) == 0 &&
	     rte_is_same_ether_addr(&mac, &current)))
		return;
	if (rte_eth_dev_default_mac_addr_set(self->id, &mac) != 0)
		self->made_promiscuous |= rte_eth_promiscuous_enable(self->id) == 0;
}

void ethdev_resolved(struct port *port, const struct ip_addr *src, const struct ip_addr *dst)
{
	const struct ethdev *self = port->priv;

	if (self->firewall)
		firewall_announce(self->firewall, src, dst);
}
