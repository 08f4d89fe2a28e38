/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/resolve.h"

#include <errno.h>
#include <stdlib.h>

#include <event2/event.h>

#include "net/driver.h"
#include "net/gids.h"
#include "net/route.h"
#include "net/static_addr.h"

#define FIRST_PAUSE_US 250U
#define LONGEST_PAUSE_US 50000U

struct port_lookup {
	struct port *port;
	struct port_gid gid;
	struct ip_addr dst;
	struct event *timer;
	uint64_t left_us;
	uint32_t pause_us;
	port_resolved_fn *done;
	void *arg;
};

static int find_mac(const struct port_lookup *lookup, uint8_t mac[MAC_LEN])
{
	const struct port *port = lookup->port;
	const struct ip_addr *dst = &lookup->dst;

	if (!lookup->gid.valid)
		return -EADDRNOTAVAIL;
	if (ip_is_multicast(dst))
		ip_multicast_mac(dst, mac);
	else if (gids_find(port->state.gids, dst) >= 0)
		memcpy(mac, port->state.mac, MAC_LEN);
	else if (ip_is_v4(dst) != ip_is_v4(&lookup->gid.addr) || ip_is_unspecified(dst) ||
		 port->driver->is_loopback)
		return -ENETUNREACH;
	else if (port->driver->uses_sockets)
		return route_check(&lookup->gid, dst);
	else if (port->ifindex)
		return route_next_hop_mac(&lookup->gid, dst, mac);
	else
		static_addr_mac(dst, mac);
	return 0;
}

static int retry_later(struct port_lookup *lookup)
{
	const uint32_t pause_us = (uint32_t)RTE_MIN((uint64_t)lookup->pause_us, lookup->left_us);

	lookup->left_us -= pause_us;
	lookup->pause_us = RTE_MIN(2 * pause_us, LONGEST_PAUSE_US);
	return evtimer_add(lookup->timer, &(struct timeval){.tv_usec = pause_us});
}

static void try_lookup(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	struct port_lookup *lookup = arg;
	port_resolved_fn *done = lookup->done;
	void *done_arg = lookup->arg;
	uint8_t mac[MAC_LEN] = {0};
	const int result = find_mac(lookup, mac);

	if (result == -EAGAIN && lookup->left_us > 0 && retry_later(lookup) == 0)
		return;
	if (result == 0 && lookup->port->ops->resolved)
		lookup->port->ops->resolved(lookup->port, &lookup->gid.addr, &lookup->dst);
	port_resolve_cancel(lookup);
	done(done_arg, result == -EAGAIN ? -ETIMEDOUT : result, mac);
}

struct port_lookup *port_resolve(struct port *port, unsigned int gid_index,
				 const struct ip_addr *dst, unsigned int timeout_ms,
				 port_resolved_fn *done, void *arg)
{
	struct port_lookup *lookup = malloc(sizeof(*lookup));

	if (!lookup)
		return NULL;
	*lookup = (struct port_lookup){
		.port = port,
		.dst = *dst,
		.timer = evtimer_new(port->hooks.events, try_lookup, lookup),
		.left_us = (uint64_t)timeout_ms * 1000,
		.pause_us = FIRST_PAUSE_US,
		.done = done,
		.arg = arg,
	};
	if (!lookup->timer) {
		free(lookup);
		return NULL;
	}
	if (gid_index < PORT_GIDS)
		lookup->gid = port->state.gids[gid_index];
	event_active(lookup->timer, EV_TIMEOUT, 0);
	return lookup;
}

void port_resolve_cancel(struct port_lookup *lookup)
{
	event_free(lookup->timer);
	free(lookup);
}

/* The first GID of a group's family, link-local only if there is no other. */
static int source_for_group(const struct port *port, const struct ip_addr *group)
{
	for (int i = 1; i < PORT_GIDS; i++)
		if (port->state.gids[i].valid &&
		    ip_is_v4(&port->state.gids[i].addr) == ip_is_v4(group))
			return i;
	return ip_is_v4(group) || !is_link_local(&port->state.gids[0].addr) ? -ENETUNREACH : 0;
}

int port_source_for(struct port *port, const struct ip_addr *dst)
{
	const int local = gids_find(port->state.gids, dst);

	if (local >= 0)
		return local;
	if (ip_is_multicast(dst))
		return source_for_group(port, dst);
	if (port->driver->is_loopback)
		return -ENETUNREACH;
	if (is_link_local(dst))
		return is_link_local(&port->state.gids[0].addr) ? 0 : -ENETUNREACH;
	return port->ifindex ? route_source_for(port->state.gids, dst, port->driver->uses_sockets)
			     : static_addr_source_for(port, dst);
}
