/* SPDX-License-Identifier: BSD-3-Clause */
/* An ethdev that a DPDK application has started, and that gets back all frames but RoCE's. */
#define ALLOW_EXPERIMENTAL_API /* rte_eth_dev_conf_get() */

#include <errno.h>
#include <stdlib.h>

#include "net/static_addr.h"
#include "port/ethdev/ethdev.h"

#define OTHERS_MAX 64U

struct external {
	struct ethdev ethdev;
	/* For each queue, the frames that wait for the application. */
	struct others {
		alignas(RTE_CACHE_LINE_SIZE) unsigned int count;
		struct rte_mbuf *frames[OTHERS_MAX];
	} others[PORT_QUEUES_MAX];
};

static struct others *others_of(const struct port *port, unsigned int queue)
{
	return &((struct external *)port->priv)->others[queue];
}

static void external_keep_other(struct port *port, unsigned int queue, struct rte_mbuf *frame)
{
	struct others *others = others_of(port, queue);

	others->frames[others->count++] = frame;
}

static uint16_t external_take_others(struct port *port, unsigned int queue,
				     struct rte_mbuf **frames, uint16_t room)
{
	struct others *others = others_of(port, queue);
	const unsigned int count = RTE_MIN(others->count, (unsigned int)room);

	others->count -= count;
	memcpy(frames, others->frames, count * sizeof(struct rte_mbuf *));
	memmove(others->frames, others->frames + count, others->count * sizeof(struct rte_mbuf *));
	return (uint16_t)count;
}

/* It waits for room for a whole burst, because some drivers give nothing if asked for less. */
static uint16_t external_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
				 uint16_t room)
{
	if (others_of(port, queue)->count + room > OTHERS_MAX)
		return 0;
	return ethdev_receive(port, queue, frames, room);
}

static bool read_id(const char *argument, uint16_t *id)
{
	char *end;
	const unsigned long number = strtoul(argument, &end, 10);

	*id = (uint16_t)number;
	return *end == '\0' && number < RTE_MAX_ETHPORTS && rte_eth_dev_is_valid_port(*id);
}

static int external_check(const struct port_config *config, const char *argument,
			  struct error *error)
{
	struct rte_eth_dev_info info;
	struct rte_eth_conf conf;
	uint16_t id;

	if (!read_id(argument, &id) || rte_eth_dev_info_get(id, &info) ||
	    rte_eth_dev_conf_get(id, &conf) || !info.nb_rx_queues || !info.nb_tx_queues)
		return error_set(error, EINVAL,
				 "'%s' is no port that this DPDK application has started; see "
				 "<uroce/dpdk.h>",
				 config->spec);
	if (conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE)
		return error_set(
			error, EINVAL,
			"port '%s' must carry mbufs of several pools; turn MBUF_FAST_FREE off",
			config->spec);
	if (!config->host_if && !config->address_count && !info.if_index)
		return error_set(error, EADDRNOTAVAIL, NEEDS_ADDRESS, config->spec);
	return 0;
}

/* The addresses are chosen as for a vdev. */
static int choose_addressing(struct port *port, const struct rte_eth_dev_info *info,
			     struct error *error)
{
	if (port->config.host_if)
		return 0;
	if (port->config.address_count == 0)
		return ethdev_share_interface(port, info, error);
	static_addr_mac(&port->config.addresses[0].addr, port->state.mac);
	(void)rte_eth_promiscuous_enable(((struct ethdev *)port->priv)->id);
	return 0;
}

static int external_open(struct port *port, const char *argument, struct error *error)
{
	struct ethdev *self = port->priv;
	struct rte_eth_dev_info info;
	struct rte_eth_conf conf;
	struct rte_eth_txq_info tx_queue;
	uint16_t mtu;
	int result;

	if (!read_id(argument, &self->id) || rte_eth_dev_info_get(self->id, &info) ||
	    rte_eth_dev_conf_get(self->id, &conf) || rte_eth_dev_get_mtu(self->id, &mtu))
		return error_set(error, EIO, "DPDK could not describe port %s", argument);
	if (port->config.mtu > mtu)
		return error_set(error, EINVAL,
				 "port '%s' has an MTU of %u; configure it with %u, or lower --mtu",
				 port->config.spec, mtu, port->config.mtu);

	port->state.mtu = port->mtu_max = port->config.mtu ? port->config.mtu : mtu;
	port->abilities.queues =
		RTE_MIN(port->abilities.queues,
			(unsigned int)RTE_MIN(info.nb_rx_queues, info.nb_tx_queues));
	port->abilities.tx_descriptors = rte_eth_tx_queue_info_get(self->id, 0, &tx_queue) == 0
						 ? tx_queue.nb_desc
						 : PORT_DESCRIPTORS;
	port->lacks_rx_interrupt = true;
	/* For neighbour discovery and RoCE groups. A device that refuses has no such filter. */
	(void)rte_eth_allmulticast_enable(self->id);
	result = ethdev_attach(port, conf.txmode.offloads, error);
	/* For the host's frames, and for making a scattered frame whole. */
	if (result == 0 &&
	    (port->config.host_if || (conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_SCATTER)))
		result = port_make_pool(port, false, error);
	return result ? result : choose_addressing(port, &info, error);
}

/* Stopping the device makes it free the mbufs of ours that it has yet to send. */
static void external_close(struct port *port)
{
	struct external *self = port->priv;

	ethdev_close(port);
	if (port->tx_may_hold_mbufs)
		(void)rte_eth_dev_stop(self->ethdev.id);
	for (unsigned int i = 0; i < port->abilities.queues; i++)
		rte_pktmbuf_free_bulk(self->others[i].frames, self->others[i].count);
}

const struct port_ops external_ops = {
	.priv_size = sizeof(struct external),
	.check = external_check,
	.open = external_open,
	ETHDEV_OPS,
	.close = external_close,
	.receive = external_receive,
	.keep_other = external_keep_other,
	.take_others = external_take_others,
};
