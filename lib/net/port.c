/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/port.h"

#include <errno.h>
#include <stdlib.h>

#include <event2/event.h>
#include <libmnl/libmnl.h>

#include "dpdk/eal_log.h"
#include "net/demux.h"
#include "net/driver.h"
#include "net/host_if.h"
#include "net/interface.h"
#include "net/static_addr.h"

static int check_addresses(const struct port_config *config, struct error *error)
{
	for (unsigned int i = 0; i < config->address_count; i++) {
		const struct ip_addr *addr = &config->addresses[i].addr;
		char text[IP_TEXT_MAX];

		if (ip_is_multicast(addr) || ip_is_unspecified(addr))
			return error_set(error, EINVAL,
					 "%s can't be a port's address; give --ip a unicast one",
					 ip_format(addr, text));
	}
	return 0;
}

int port_validate(const struct port_driver *driver, const struct port_ops *ops,
		  const struct port_config *config, struct error *error)
{
	const char *argument = port_argument(config->spec);
	int result;

	if (driver->argument && !driver->argument_is_optional && !argument[0])
		return error_set(error, EINVAL, "port '%s' is incomplete; use %s:%s", config->spec,
				 driver->name, driver->argument);
	if (!driver->argument && argument[0])
		return error_set(error, EINVAL, "port '%s' takes no argument; use %s", config->spec,
				 driver->name);
	if (config->mtu && (config->mtu < PORT_MTU_MIN || config->mtu > PORT_MTU_MAX))
		return error_set(error, EINVAL, "an MTU of %u won't do; give --mtu from %u to %u",
				 config->mtu, PORT_MTU_MIN, PORT_MTU_MAX);
	if (config->host_if && !driver->takes_host_if)
		return error_set(error, EINVAL,
				 "port '%s' takes no traffic from the host; leave out --host-if",
				 config->spec);
	if (config->has_pfc && !driver->drives_nic)
		return error_set(
			error, EINVAL,
			"port '%s' drives no NIC; leave out --pfc, and set an interface's with "
			"`dcb pfc`",
			config->spec);

	result = check_addresses(config, error);
	if (result == 0 && ops->check)
		result = ops->check(config, argument, error);
	if (result == 0 && (config->host_if || driver->default_host_if))
		result = host_if_check(config->host_if, error);
	return result;
}

/* Brings the state up to date, and tells the engine if it has changed. */
static void refresh(struct port *port)
{
	struct port_state *state = &port->state;
	const uint64_t old_mac = mac_as_number(state->mac);
	const uint32_t old_mtu = state->mtu;
	bool up = port->wire_up;
	bool changed = false;
	struct error error;

	if (port->interface_monitor) {
		changed = interface_update(port);
		if (changed && port->ops->update_gids && port->ops->update_gids(port, &error) < 0)
			port->hooks.warn(port->hooks.arg, error.text);
		up = up && port->interface_up && state->mtu >= PORT_MTU_MIN;
		state->mtu = RTE_MAX(state->mtu, PORT_MTU_MIN);
	}
	if (port->host_if && mac_as_number(state->mac) != old_mac && port->ops->update_mac)
		port->ops->update_mac(port);
	changed |= up != state->link_up || state->mtu != old_mtu;
	state->link_up = up;
	atomic_store(&port->mac, mac_as_number(state->mac));
	atomic_store(&port->link_up, up);
	if (changed && port->opened)
		port->hooks.changed(port->hooks.arg);
}

void port_set_link(struct port *port, bool up)
{
	if (up == port->wire_up)
		return;
	port->wire_up = up;
	if (port->host_if)
		host_if_update_carrier(port);
	refresh(port);
}

static void on_interface_change(void *port)
{
	interface_drain(port);
	refresh(port);
}

static int set_up(struct port *port, struct error *error)
{
	int result = port->ops->open(port, port_argument(port->config.spec), error);

	if (result == 0 && port->config.host_if)
		result = host_if_open(port, error);
	if (result)
		return result;
	for (unsigned int i = 0;
	     (port->receives_all || port->host_if) && i < port->abilities.queues; i++) {
		port->demux[i] = (struct port_wrapper){.ops = &demux_ops, .port = port, .queue = i};
		port_wrap(&port->demux[i]);
	}
	if (port->ifindex)
		result = interface_monitor(port, on_interface_change, error);
	else
		static_addr_set_gids(port);
	return result == 0 && port->ops->update_gids ? port->ops->update_gids(port, error) : result;
}

int port_open(const struct port_driver *driver, const struct port_ops *ops,
	      const struct port_config *config, const struct port_hooks *hooks, struct port **port,
	      struct error *error)
{
	const size_t priv_size = RTE_CACHE_LINE_ROUNDUP(ops->priv_size);
	struct port *made = aligned_alloc(alignof(struct port), sizeof(*made) + priv_size);
	int result;

	if (!made)
		return error_set(error, ENOMEM, "out of memory");
	*made = (struct port){
		.ops = ops,
		.driver = driver,
		.priv = memset(made + 1, 0, priv_size),
		.abilities.queues = RTE_MAX(1U, RTE_MIN(config->queues, PORT_QUEUES_MAX)),
		.abilities.node = SOCKET_ID_ANY,
		.config = *config,
		.hooks = *hooks,
		.state.speed_mbps = VIRTUAL_SPEED_MBPS,
		.mtu_max = config->mtu ? config->mtu : UINT32_MAX,
	};
	if (!config->host_if)
		made->config.host_if = driver->default_host_if;
	for (unsigned int i = 0; i < PORT_QUEUES_MAX; i++)
		made->queues[i].wake_fd = made->queues[i].kick_fd = -1;

	eal_log_clear();
	result = set_up(made, error);
	if (result) {
		port_close(made);
		return result;
	}
	refresh(made);
	made->opened = made->tx_may_hold_mbufs = true;
	*port = made;
	return 0;
}

void port_close(struct port *port)
{
	port->opened = false;
	for (unsigned int i = 0; i < port->event_count; i++)
		event_free(port->events[i].event);
	if (port->interface_monitor)
		mnl_socket_close(port->interface_monitor);
	host_if_close(port);
	if (port->ops->close)
		port->ops->close(port);
	rte_mempool_free(port->pool);
	free(port);
}

uint32_t port_roce_mtu(uint32_t ethernet_mtu)
{
	uint32_t mtu = ROCE_MTU_MAX;

	while (mtu > ROCE_MTU_MIN && mtu + ROCE_OVERHEAD > ethernet_mtu)
		mtu /= 2;
	return mtu;
}

const struct port_abilities *port_abilities(const struct port *port)
{
	return &port->abilities;
}

const struct port_state *port_state(const struct port *port)
{
	return &port->state;
}

void port_read_drops(struct port *port, uint64_t drops[PORT_DROPS])
{
	memset(drops, 0, PORT_DROPS * sizeof(drops[0]));
	for (unsigned int i = 0; i < port->abilities.queues; i++)
		for (enum port_drop drop = 0; drop < PORT_DROPS; drop++)
			drops[drop] += port->queues[i].drops[drop];
	if (port->ops->read_drops)
		port->ops->read_drops(port, drops);
}

void port_read_counters(struct port *port, port_counter_fn *take, void *arg)
{
	if (port->ops->read_counters)
		port->ops->read_counters(port, take, arg);
}

int port_dma_map(struct port *port, void *base, size_t len)
{
	return port->ops->dma_map(port, base, len);
}

void port_dma_unmap(struct port *port, void *base)
{
	port->ops->dma_unmap(port, base);
}

void port_restart(struct port *port)
{
	port->ops->restart(port);
}
