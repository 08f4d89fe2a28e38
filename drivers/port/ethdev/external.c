/* SPDX-License-Identifier: BSD-3-Clause */
#define ALLOW_EXPERIMENTAL_API /* rte_eth_dev_conf_get() */

#include "port/ethdev/external.h"

#include <errno.h>
#include <stdlib.h>

#include "net/static_addr.h"
#include "port/ethdev/ethdev.h"
#include "port/firewall/firewall.h"

#define ASIDE_MAX 64U

/* Frames that wait for the application. A port has one for each queue. */
struct aside {
	alignas(RTE_CACHE_LINE_SIZE) unsigned int count;
	struct rte_mbuf *frames[ASIDE_MAX];
};

static struct aside *aside_of(const struct port *port, unsigned int queue)
{
	return &((struct aside *)port->priv)[queue];
}

void external_set_aside(struct port *port, unsigned int queue, struct rte_mbuf *frame)
{
	struct aside *aside = aside_of(port, queue);

	aside->frames[aside->count++] = frame;
}

uint16_t port_take_others(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			  uint16_t room)
{
	struct aside *aside;
	unsigned int count;

	if (port->kind != &external_kind || queue >= port->abilities.queues)
		return 0;
	aside = aside_of(port, queue);
	count = RTE_MIN(aside->count, (unsigned int)room);
	aside->count -= count;
	memcpy(frames, aside->frames, count * sizeof(struct rte_mbuf *));
	memmove(aside->frames, aside->frames + count, aside->count * sizeof(struct rte_mbuf *));
	return (uint16_t)count;
}

/* Some drivers give nothing unless they are asked for a whole burst. */
static uint16_t external_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
				 uint16_t room)
{
	if (aside_of(port, queue)->count + room > ASIDE_MAX)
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

/* As for a vdev: the host interface's, else derived from --ip, else the kernel interface's. */
static int choose_addressing(struct port *port, const struct rte_eth_dev_info *info,
			     struct error *error)
{
	if (port->config.host_if)
		return ethdev_make_pool(port, false, error);
	if (port->config.address_count == 0)
		return ethdev_share_interface(port, info, error);
	static_addr_mac(&port->config.addresses[0].addr, port->state.mac);
	(void)rte_eth_promiscuous_enable(port->ethdev);
	return 0;
}

static int external_open(struct port *port, const char *argument, struct error *error)
{
	const size_t size = PORT_QUEUES_MAX * sizeof(struct aside);
	struct rte_eth_dev_info info;
	struct rte_eth_conf conf;
	uint16_t mtu;
	int result;

	if (!read_id(argument, &port->ethdev) || rte_eth_dev_info_get(port->ethdev, &info) ||
	    rte_eth_dev_conf_get(port->ethdev, &conf) || rte_eth_dev_get_mtu(port->ethdev, &mtu))
		return error_set(error, EIO, "DPDK could not describe port %s", argument);
	if (port->config.mtu > mtu)
		return error_set(error, EINVAL,
				 "port '%s' has an MTU of %u; configure it with %u, or lower --mtu",
				 port->config.spec, mtu, port->config.mtu);
	port->priv = aligned_alloc(alignof(struct aside), size);
	if (!port->priv)
		return error_set(error, ENOMEM, "out of memory");
	memset(port->priv, 0, size);

	port->state.mtu = port->mtu_max = port->config.mtu ? port->config.mtu : mtu;
	port->abilities.queues =
		RTE_MIN(port->abilities.queues,
			(unsigned int)RTE_MIN(info.nb_rx_queues, info.nb_tx_queues));
	result = ethdev_follow_polled(port, conf.txmode.offloads, error);
	return result ? result : choose_addressing(port, &info, error);
}

static void external_close(struct port *port)
{
	ethdev_close(port);
	if (port->tx_may_hold_mbufs)
		(void)rte_eth_dev_stop(port->ethdev);
	for (unsigned int i = 0; port->priv && i < port->abilities.queues; i++)
		rte_pktmbuf_free_bulk(aside_of(port, i)->frames, aside_of(port, i)->count);
	free(port->priv);
}

const struct port_kind external_kind = {
	.name = "ethdev",
	.argument = "ID",
	.takes_host_if = true,
	.check = external_check,
	.open = external_open,
	.close = external_close,
	.update_gids = firewall_update_gids,
	.receive = external_receive,
	.transmit = ethdev_transmit,
};
