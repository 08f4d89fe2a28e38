/* SPDX-License-Identifier: BSD-3-Clause */
/* What a port's users and its driver both see. */
#pragma once

#include <net/if.h>

#include "base/error.h"
#include "wire/address.h"
#include "wire/layout.h"

#define PORT_GIDS 32
#define PORT_CONFIG_ADDRESSES 16
#define PORT_MTU_MIN (ROCE_MTU_MIN + ROCE_OVERHEAD)
#define PORT_MTU_MAX 16000U
#define PORT_PFC_PRIORITY_MAX 7

struct event_base;
struct port;
struct rte_mbuf;

/* What is known of a driver's ports before one is opened. A port's spec is NAME[:ARGUMENT]. */
struct port_driver {
	const char *name;
	const char *argument; /* as the usage names it, or NULL if there is none */
	bool argument_is_optional;
	bool takes_host_if;
	const char *default_host_if;

	bool is_loopback;	/* It reaches only its own addresses. */
	bool is_point_to_point; /* The link comes up when a peer opens the same spec. */
	bool shares_interface;	/* The argument names an interface that the kernel keeps using. */
	bool uses_sockets;	/* The kernel routes its packets and writes their outer headers. */
	bool drives_nic;	/* The argument is a device that EAL must probe. */
	bool takes_devargs; /* What it needs depends on the DPDK device that the argument names. */
	bool is_external;   /* The device belongs to the DPDK application that we are part of. */
};

static inline const char *port_argument(const char *spec)
{
	const char *colon = strchr(spec, ':');

	return colon ? colon + 1 : "";
}

struct port_prefix {
	struct ip_addr addr;
	uint8_t len; /* as typed: at most 32 for IPv4 */
};

struct port_config {
	const char *spec;    /* as given to --port */
	const char *host_if; /* or NULL */
	uint32_t mtu;	     /* of Ethernet; 0 for the port's own */
	unsigned int queues; /* wanted: one for each worker */
	bool busy_poll;	     /* The workers never sleep. */
	bool has_pfc;
	uint8_t pfc_priority;
	unsigned int address_count;
	struct port_prefix addresses[PORT_CONFIG_ADDRESSES];
};

/* Fixed while the port is open. */
struct port_abilities {
	unsigned int queues;	 /* from 1 up to the number wanted */
	uint16_t rx_descriptors; /* of each queue, where a ring holds mbufs; else 0 */
	uint16_t tx_descriptors;
	uint16_t tx_burst;   /* frames that are worth a call in mid-round; 0 for one call a round */
	int node;	     /* the NUMA node for its memory, or SOCKET_ID_ANY */
	bool chains;	     /* transmits frames of several mbufs */
	bool reaches_mapped; /* can read external buffers anywhere in our memory */
	bool maps_dma;	     /* can read those that port_dma_map() has taken */
	bool links_late;     /* the link can't be up until some time after the port opens */
	bool fills_checksum; /* of the IPv4 header in frames that it transmits */
	uint64_t icrc_good_flag;   /* in the `ol_flags` of frames whose ICRC it has checked, or 0 */
	uint64_t icrc_wanted_flag; /* in those of frames whose ICRC it is to fill in, or 0 */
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

/* Why a port lost a frame. */
/* clang-format off */
#define PORT_DROP_LIST(X) \
	X(PORT_RX_MISSED, "rx_missed", \
	  "Dropped: the port's receive ring or socket buffer was full") \
	X(PORT_RX_FIREWALL, "rx_firewall", "Dropped: the host's firewall did not let them in") \
	X(PORT_RX_NO_MBUF, "rx_no_mbuf", "Dropped: the port had no buffer to receive into") \
	X(PORT_RX_TOO_LONG, "rx_too_long", "Dropped: too long for a receive buffer") \
	X(PORT_TX_LINK_DOWN, "tx_link_down", "Dropped: the link was down") \
	X(PORT_RX_NAT, "rx_nat", \
	  "Wrong ICRCs from a peer that has never sent a right one, as through NAT") \
	X(PORT_TX_QUEUE_FULL, "tx_queue_full", "Dropped: the host's transmit queue was full") \
	X(PORT_TX_FIREWALL, "tx_firewall", \
	  "Dropped: by this host's firewall, or one that said so") \
	X(PORT_TX_UNREACHABLE, "tx_unreachable", \
	  "Dropped: no route, no such host, or its port 4791 is closed") \
	X(PORT_TX_TOO_BIG, "tx_too_big", "Dropped: larger than the path's MTU") \
	X(PORT_TX_ERRORS, "tx_errors", "Dropped: the port failed to send them") \
	X(PORT_RESETS, "resets", "Times that the NIC was reset, and lost what it held") \
	X(PORT_HOST_IF_DROPS, "host_if_drops", \
	  "Dropped: on the way to or from the host's interface")

#define X(drop, ...) drop,
enum port_drop { PORT_DROP_LIST(X) PORT_DROPS };
#undef X
/* clang-format on */

typedef void port_counter_fn(void *arg, const char *name, uint64_t value);

struct port_hooks {
	struct event_base *events;
	void *arg;
	/* port_state() has changed. Never called from within port_open(). */
	void (*changed)(void *arg);
	/* Returns once every worker has finished the round that it was in. */
	void (*quiesce)(void *arg);
	/* Packets are not getting through. The text says why, and what to do. */
	void (*warn)(void *arg, const char *text);
};
