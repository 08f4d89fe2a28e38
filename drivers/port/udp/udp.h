/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The udp port: RoCEv2 over ordinary sockets. The engine sees Ethernet frames as on any port.
 * tx.c strips their outer headers, and rx.c puts such headers back on what arrives.
 *
 * A train is a run of datagrams of one size that passes through the kernel as one buffer, with
 * UDP_SEGMENT on the way out and UDP_GRO on the way in.
 */
#pragma once

#include "net/driver.h"
#include "net/socket.h"

/* A socket on port 4791 of one address or multicast group. */
struct udp_listener {
	int fd;
	struct ip_addr addr;
	uint16_t vlan_id;
};

enum udp_warning_cause {
	UDP_WARNING_FIREWALL,
	UDP_WARNING_PORT_CLOSED,
	UDP_WARNING_UNREACHABLE,
	UDP_WARNING_PATH_MTU,
	UDP_WARNING_NAT,
	UDP_WARNING_CAUSES,
};

/* A worker sends this to the control thread, which logs it. */
struct udp_warning {
	enum udp_warning_cause cause;
	struct ip_addr peer;
	uint32_t mtu; /* of the path, or 0 if unknown */
};

struct udp_queue {
	struct udp_rx *rx;
	struct udp_tx *tx;
	int epoll_fd;		  /* of its listeners */
	_Atomic uint32_t unbinds; /* A change means that a listener may be about to close. */
	int warning_fd;
	time_t warned_at[UDP_WARNING_CAUSES];
	_Atomic uint64_t *drops; /* by enum port_drop */
};

struct udp_port {
	struct udp_queue queues[PORT_QUEUES_MAX];
	bool checksums; /* UDP_SEGMENT needs them */
	/* Workers read the GIDs from one of the two tables, while the other is rewritten. */
	const struct port_gid *_Atomic gids;
	struct port_gid tables[2][PORT_GIDS];
	LIST_HEAD(, udp_binding) bindings;
	int warning_pipe[2];
};

/* bind.c: the listeners. Functions return 0 or a negative errno. */

/* Listens on just the port's GIDs. A failure leaves the other addresses working. */
int udp_update_gids(struct port *port, struct error *error);
int udp_join(struct port *port, const struct ip_addr *group);
void udp_leave(struct port *port, const struct ip_addr *group);
void udp_unbind_all(struct port *port);

/* Adds the datagrams and trains that found a receive buffer full. */
void udp_read_drops(struct port *port, uint64_t drops[PORT_DROPS]);

/* rx.c and tx.c. Creating returns NULL with errno set. */

struct udp_rx *udp_rx_create(void);
uint16_t udp_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		     uint16_t room);
void udp_set_asleep(struct port *port, unsigned int queue, bool asleep);

struct udp_tx *udp_tx_create(bool checksums, unsigned int queue, unsigned int queues);
void udp_tx_destroy(struct udp_tx *tx);
uint16_t udp_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		      uint16_t count);

/* steering.c */

/* A random port for one of `queues` to send from. */
uint16_t udp_pick_source_port(unsigned int queue, unsigned int queues);

/* For any listener of an address, once all `queues` of them are bound. */
void udp_steer(int fd, bool ipv6, unsigned int queues);

/* warning.c */

int udp_warning_open(struct port *port);

/* For a worker. Each cause is logged at most once in ten seconds. */
void udp_warn(struct udp_queue *queue, const struct udp_warning *warning);
