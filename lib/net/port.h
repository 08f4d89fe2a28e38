/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An Ethernet port as the engine needs it.
 *
 * The functions under "Workers" are for the one worker that owns the queue. All else, callbacks
 * included, happens on the control thread, whose event loop the port shares.
 */
#pragma once

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "wire/address.h"
#include "wire/layout.h"

#define PORT_GIDS 32
#define PORT_CONFIG_ADDRESSES 16
#define PORT_MTU_MIN (ROCE_MTU_MIN + ROCE_OVERHEAD)
#define PORT_MTU_MAX 16000U

struct event_base;
struct port;
struct port_lookup;
struct rte_mbuf;

struct port_prefix {
	struct ip_addr addr;
	uint8_t len; /* as typed: at most 32 for IPv4 */
};

struct port_config {
	const char *spec;    /* as given to --port */
	const char *host_if; /* or NULL */
	uint32_t mtu;	     /* of Ethernet; 0 for the port's own */
	unsigned int queues; /* wanted: one for each worker */
	unsigned int address_count;
	struct port_prefix addresses[PORT_CONFIG_ADDRESSES];
};

/* Fixed while the port is open. */
struct port_abilities {
	unsigned int queues;	 /* from 1 up to those wanted */
	bool chains;		 /* transmits frames of several mbufs */
	bool reaches_mapped;	 /* and those may be external buffers anywhere in our memory */
	bool links_late;	 /* the link can't be up until some time after the port opens */
	bool fills_checksum;	 /* of the IPv4 header in frames that it transmits */
	uint64_t icrc_good_flag; /* in the `ol_flags` of frames whose ICRC it has checked, or 0 */
};

struct port_gid {
	bool valid;
	struct ip_addr addr;
	uint16_t vlan_id;     /* 0 for none */
	unsigned int ifindex; /* 0 where no kernel interface holds the address */
	char ifname[IF_NAMESIZE];
};

/* GIDs start as Linux lays them out (link-local, IPv4, IPv6), and each keeps its index. */
struct port_state {
	bool link_up;
	uint8_t mac[MAC_LEN];
	uint32_t mtu; /* of Ethernet; at least PORT_MTU_MIN */
	uint32_t speed_mbps;
	struct port_gid gids[PORT_GIDS];
};

/* Frames that the port lost on its own. */
struct port_drops {
	uint64_t rx_missed; /* no room in the receive ring */
	uint64_t rx_firewall;
	uint64_t rx_no_mbuf;
	uint64_t rx_too_long; /* for one receive buffer */
	uint64_t rx_nat;      /* bad ICRCs from a peer that has never had a good one */
	uint64_t tx_link_down;
	uint64_t tx_queue_full;
	uint64_t tx_firewall;
	uint64_t tx_unreachable;
	uint64_t tx_too_big; /* for the path */
	uint64_t tx_errors;
	uint64_t host_if; /* on the way to or from the host's interface */
};

struct port_hooks {
	struct event_base *events;
	void *arg;
	/* port_state() has changed. Never called from within port_open(). */
	void (*changed)(void *arg);
	/* Returns once every worker has finished the round that it was in. */
	void (*quiesce)(void *arg);
	/* Something keeps packets from passing. The text gives the cause and the cure. */
	void (*warn)(void *arg, const char *text);
};

/* Finds what can be found wrong before DPDK starts: syntax, a missing interface, a missing right.
 */
int port_check(const struct port_config *config, struct error *error);

/* Returns 0 or a negative errno. */
int port_open(const struct port_config *config, const struct port_hooks *hooks, struct port **port,
	      struct error *error);

/* The workers must have stopped, and all received mbufs must have been freed. */
void port_close(struct port *port);

/* The largest RoCE MTU that an Ethernet MTU has room for, or else the smallest that there is. */
uint32_t port_roce_mtu(uint32_t ethernet_mtu);

const struct port_abilities *port_abilities(const struct port *port);
const struct port_state *port_state(const struct port *port);
void port_read_drops(struct port *port, struct port_drops *drops);

/* `error` is 0, or a negative errno as Linux would give: -ENETUNREACH, -ETIMEDOUT. */
typedef void port_resolved_fn(void *arg, int error, const uint8_t mac[MAC_LEN]);

/*
 * Finds the MAC of the next hop from one of our GIDs to `dst`, which may be a group or one of our
 * own addresses. `done` is called once, within about `timeout_ms`, and never from within this call.
 * Returns NULL when out of memory.
 */
struct port_lookup *port_resolve(struct port *port, unsigned int gid_index,
				 const struct ip_addr *dst, unsigned int timeout_ms,
				 port_resolved_fn *done, void *arg);

/* Only before `done` has been called. */
void port_resolve_cancel(struct port_lookup *lookup);

/* The index of the GID to use towards `dst`, or -ENETUNREACH if no route leaves by this port. */
int port_source_for(struct port *port, const struct ip_addr *dst);

/* Receive a multicast group's frames, or stop. The caller joins each group once. */
int port_join(struct port *port, const struct ip_addr *group);
void port_leave(struct port *port, const struct ip_addr *group);

/* Workers */

/*
 * Each frame is one mbuf, with any VLAN tag in place. What belongs to the host has been taken out.
 * Call it every round: it also moves the host's frames along.
 */
uint16_t port_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		      uint16_t room);

/* Takes as many frames as fit and wakes a sleeping peer. A link that is down takes and drops all.
 */
uint16_t port_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		       uint16_t count);

/*
 * Shows the port's wrappers the frames that a device sends to itself, and puts up to `room` to be
 * received in their place. Call it every round. As with the next two, `queue` may be that of a
 * worker which has none on the port.
 */
uint16_t port_loop_back(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			uint16_t count, uint16_t room);

/* When a frame that a wrapper has delayed is due, on the monotonic clock, or UINT64_MAX. */
uint64_t port_deadline(const struct port *port, unsigned int queue);

/* Whether a wrapper holds frames that wait for something that won't signal. */
bool port_is_blocked(const struct port *port, unsigned int queue);

/*
 * A descriptor to watch with EPOLLIN | EPOLLET and never read, the same until the port closes; or
 * -1 if the port has nothing to signal.
 */
int port_wake_fd(const struct port *port, unsigned int queue);

/*
 * Asks that the next frame signal the descriptor. The worker must then receive once more before it
 * sleeps. Returns false if the port can't signal frames, and the worker may only nap.
 */
bool port_prepare_sleep(struct port *port, unsigned int queue);

/* The worker is polling again. */
void port_resume(struct port *port, unsigned int queue);
