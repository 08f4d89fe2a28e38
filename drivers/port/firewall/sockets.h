/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sockets that show what the host's firewall lets in.
 *
 * A raw IP socket gets a copy of each UDP datagram that has passed the firewall, whoever holds its
 * port and whatever its checksum. There is one for each IP version on each of the port's
 * interfaces. Each address also has a UDP socket that drops all, or the kernel would answer "port
 * unreachable".
 */
#pragma once

#include "net/types.h"

/* As many as a socket filter has room for under the smallest usual net.core.optmem_max. */
#define SAMPLED_FLOWS_MAX 8U

/* The unit of admission. It has no padding, so memcmp() can compare two. */
struct flow {
	struct ip_addr src, dst;
	uint32_t vlan_id;
};

struct firewall_sockets {
	int epoll; /* readable when there is something to read */
	struct port_gid gids[PORT_GIDS];
	int raw[PORT_GIDS], udp[PORT_GIDS];
	/* Only about one in a thousand of these flows' datagrams is reported. */
	struct flow sampled[SAMPLED_FLOWS_MAX];
	unsigned int sampled_count;
};

typedef void flow_seen_fn(void *arg, const struct flow *flow);

/* Returns 0 or a negative errno. Close them whatever the result. */
int firewall_sockets_open(struct firewall_sockets *sockets);
void firewall_sockets_close(struct firewall_sockets *sockets);

/* Opens and closes sockets to suit these GIDs. What fails is tried again at the next call. */
void firewall_sockets_update(struct firewall_sockets *sockets,
			     const struct port_gid gids[PORT_GIDS]);

/* Whether another socket holds the port on this GID's address in particular, as a udp port does. */
bool firewall_sockets_have_conflict(const struct firewall_sockets *sockets, unsigned int index);

/* Reports datagrams that have come since the last call, up to a limit. */
void firewall_sockets_read(struct firewall_sockets *sockets, flow_seen_fn *seen, void *arg);

/* Starts or stops sampling a flow. Returns whether it is sampled now. */
bool firewall_sockets_sample(struct firewall_sockets *sockets, const struct flow *flow, bool on);

/* Sends an empty datagram, if the flow is of IPv4 and ends on this host. Returns whether it is. */
bool firewall_sockets_probe(const struct flow *flow);
