/* SPDX-License-Identifier: BSD-3-Clause */
/* A port with no wire: the engine itself loops back what a device sends to its own addresses. */
#include <netinet/in.h>

#include "net/driver.h"
#include "net/port.h"
#include "net/static_addr.h"

static int loop_open(struct port *port, const char *argument __rte_unused,
		     struct error *error __rte_unused)
{
	struct port_config *config = &port->config;

	if (config->address_count == 0) {
		const uint32_t localhost = htonl(INADDR_LOOPBACK);

		config->addresses[0] = (struct port_prefix){ip_from_v4(&localhost), 8};
		config->addresses[1] = (struct port_prefix){ip_from_gid(&in6addr_loopback), 128};
		config->address_count = 2;
	}
	static_addr_mac(&config->addresses[0].addr, port->state.mac);
	port->state.mtu = config->mtu ? config->mtu : VIRTUAL_MTU;
	port->abilities.chains = true;
	port->abilities.reaches_mapped = true;
	port_set_link(port, true);
	return 0;
}

static uint16_t loop_receive(struct port *port __rte_unused, unsigned int queue __rte_unused,
			     struct rte_mbuf **frames __rte_unused, uint16_t room __rte_unused)
{
	return 0;
}

static uint16_t loop_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			      uint16_t count)
{
	rte_pktmbuf_free_bulk(frames, count);
	port->queues[queue].drops[PORT_TX_LINK_DOWN] += count;
	return count;
}

const struct port_ops loop_ops = {
	.open = loop_open,
	.receive = loop_receive,
	.transmit = loop_transmit,
};
