/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing a port of any kind, and keeping its state. */
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "dpdk/eal_log.h"
#include "net/host_if.h"
#include "net/interface.h"
#include "net/multicast.h"
#include "net/resolve.h"
#include "net/static_addr.h"
#include "port/ethdev/ethdev.h"
#include "port/firewall/firewall.h"

static const struct port_kind *const kinds[] = {
	&loop_kind, &udp_kind, &memif_kind, &af_packet_kind, &pci_kind, &vdev_kind, &external_kind,
};

const char *port_argument(const char *spec, const struct port_kind *kind)
{
	const size_t len = strlen(kind->name);

	if (strncasecmp(spec, kind->name, len) != 0)
		return NULL;
	if (spec[len] == ':')
		return &spec[len + 1];
	return spec[len] == '\0' ? &spec[len] : NULL;
}

static const struct port_kind *find_kind(const char *spec)
{
	for (size_t i = 0; i < RTE_DIM(kinds); i++)
		if (port_argument(spec, kinds[i]))
			return kinds[i];
	return NULL;
}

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

int port_check(const struct port_config *config, struct error *error)
{
	const struct port_kind *kind = find_kind(config->spec);
	const char *argument;
	int result;

	if (!kind)
		return error_set(
			error, EINVAL,
			"unknown port '%s'; use loop, udp:IFACE, memif:PATH, af_packet:IFACE, "
			"pci:ADDRESS or vdev:DEVARGS",
			config->spec);
	argument = port_argument(config->spec, kind);
	if (kind->argument && !kind->argument_is_optional && !argument[0])
		return error_set(error, EINVAL, "port '%s' is incomplete; use %s:%s", config->spec,
				 kind->name, kind->argument);
	if (!kind->argument && argument[0])
		return error_set(error, EINVAL, "port '%s' takes no argument; use %s", config->spec,
				 kind->name);
	if (config->mtu && (config->mtu < PORT_MTU_MIN || config->mtu > PORT_MTU_MAX))
		return error_set(error, EINVAL, "an MTU of %u won't do; give --mtu from %u to %u",
				 config->mtu, PORT_MTU_MIN, PORT_MTU_MAX);
	if (config->host_if && !kind->takes_host_if)
		return error_set(error, EINVAL,
				 "port '%s' takes no traffic from the host; leave out --host-if",
				 config->spec);

	result = check_addresses(config, error);
	if (result == 0 && kind->check)
		result = kind->check(config, argument, error);
	if (result == 0 && (config->host_if || kind->default_host_if))
		result = host_if_check(config->host_if, error);
	return result;
}

void port_refresh(struct port *port)
{
	struct port_state *state = &port->state;
	const uint64_t old_mac = mac_as_number(state->mac);
	const uint32_t old_mtu = state->mtu;
	bool up = port->wire_up;
	bool changed = false;
	struct error error;

	if (port->interface) {
		changed = interface_update(port);
		if (changed && port->kind->update_gids && port->kind->update_gids(port, &error) < 0)
			port->hooks.warn(port->hooks.arg, error.text);
		up = up && interface_is_up(port) && state->mtu >= PORT_MTU_MIN;
		state->mtu = RTE_MAX(state->mtu, PORT_MTU_MIN);
	}
	if (port->host_if && mac_as_number(state->mac) != old_mac)
		ethdev_follow_mac(port);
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
		host_if_set_carrier(port->host_if, up);
	port_refresh(port);
}

static int set_up(struct port *port, struct error *error)
{
	int result = port->kind->open(port, port_argument(port->config.spec, port->kind), error);

	if (result == 0 && port->config.host_if)
		result = host_if_open(port, error);
	if (result)
		return result;
	if (port->ifindex)
		result = interface_monitor(port, error);
	else
		static_addr_set_gids(port);
	return result == 0 && port->kind->update_gids ? port->kind->update_gids(port, error)
						      : result;
}

static struct port *allocate(const struct port_config *config, const struct port_hooks *hooks)
{
	struct port *port = aligned_alloc(alignof(struct port), sizeof(*port));

	if (!port)
		return NULL;
	*port = (struct port){
		.kind = find_kind(config->spec),
		.abilities.queues = RTE_MAX(1U, RTE_MIN(config->queues, PORT_QUEUES_MAX)),
		.config = *config,
		.hooks = *hooks,
		.state.speed_mbps = VIRTUAL_SPEED_MBPS,
		.mtu_max = config->mtu ? config->mtu : UINT32_MAX,
	};
	if (!config->host_if)
		port->config.host_if = port->kind->default_host_if;
	for (unsigned int i = 0; i < PORT_QUEUES_MAX; i++)
		port->queues[i].wake_fd = -1;
	return port;
}

int port_open(const struct port_config *config, const struct port_hooks *hooks, struct port **port,
	      struct error *error)
{
	int result = port_check(config, error);
	struct port *made;

	if (result)
		return result;
	made = allocate(config, hooks);
	if (!made)
		return error_set(error, ENOMEM, "out of memory");

	eal_log_clear();
	result = set_up(made, error);
	if (result) {
		port_close(made);
		return result;
	}
	port_refresh(made);
	made->opened = made->tx_may_hold_mbufs = true;
	*port = made;
	return 0;
}

void port_close(struct port *port)
{
	port->opened = false;
	resolve_cancel_all(port);
	multicast_leave_all(port);
	interface_release(port);
	firewall_close(port);
	host_if_close(port);
	if (port->kind->close)
		port->kind->close(port);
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

void port_read_drops(struct port *port, struct port_drops *drops)
{
	*drops = (struct port_drops){.host_if = port->host_if ? host_if_drops(port->host_if) : 0};
	for (unsigned int i = 0; i < port->abilities.queues; i++) {
		drops->tx_link_down += port->queues[i].tx_link_down;
		drops->rx_too_long += port->queues[i].rx_too_long;
	}
	if (port->firewall)
		drops->rx_firewall = firewall_refused(port->firewall);
	ethdev_add_drops(port, drops);
	if (port->kind->read_drops)
		port->kind->read_drops(port, drops);
}
