/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The inside of a port, and what each kind of port supplies.
 *
 * A port's addresses come from a kernel interface if it has one (`ifindex`): either one that it
 * shares with the host, or its own TAP. Otherwise they are derived from the configuration.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <rte_common.h>

#include "net/port.h"
#include "net/wrapper.h"

#define PORT_QUEUES_MAX 16U
/* For ports with no wire: enough for the largest RoCE MTU, and a speed to report. */
#define VIRTUAL_MTU 4200U
#define VIRTUAL_SPEED_MBPS 100000U
#define UNKNOWN_SPEED_MBPS 10000U
#define NEEDS_ADDRESS \
	"port '%s' has no address; give it --ip ADDR/LEN, and --host-if NAME unless its peers are uroce too"
#define SEE_DPDK_LOG "add `-- --log-level=debug` for DPDK's own account"

struct port_kind {
	const char *name;
	const char *argument; /* what follows the colon, as the usage names it; or NULL */
	bool argument_is_optional;
	bool uses_sockets; /* the kernel routes its packets and writes their outer headers */
	bool takes_host_if;
	const char *default_host_if;

	int (*check)(const struct port_config *config, const char *argument, struct error *error);
	/* Sets the abilities, the link, and either `ifindex` or the MTU. */
	int (*open)(struct port *port, const char *argument, struct error *error);
	/* Also after `open` has failed. Optional, as are `check` and all after `transmit`. */
	void (*close)(struct port *port);

	uint16_t (*receive)(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			    uint16_t room);
	uint16_t (*transmit)(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			     uint16_t count);
	void (*set_asleep)(struct port *port, unsigned int queue, bool asleep);
	void (*read_drops)(struct port *port, struct port_drops *drops);
	/* The GIDs have been set or have changed. */
	int (*update_gids)(struct port *port, struct error *error);
	/* For a kind that receives a group in a way of its own. */
	int (*join)(struct port *port, const struct ip_addr *group);
	void (*leave)(struct port *port, const struct ip_addr *group);
};

extern const struct port_kind af_packet_kind, external_kind, loop_kind, memif_kind, pci_kind,
	udp_kind, vdev_kind;

/* The abstract socket that an af_packet port holds, by the index of its interface. */
#define AF_PACKET_CLAIM "uroce/af_packet/%u"

struct port_queue_state {
	alignas(RTE_CACHE_LINE_SIZE) int wake_fd;
	SLIST_HEAD(, port_wrapper) wrappers; /* in the order of their stages */
	_Atomic uint64_t tx_link_down;
	_Atomic uint64_t rx_too_long;
};

struct port {
	/* Read by workers */
	const struct port_kind *kind;
	void *priv;
	struct host_if *host_if;
	struct firewall *firewall;
	_Atomic uint64_t mac;
	_Atomic bool link_up;
	bool receives_all;	 /* the device also delivers frames that are not for the engine */
	bool lacks_rx_interrupt; /* the device can't signal frames */
	uint16_t ethdev;
	unsigned int ifindex;
	struct port_abilities abilities;
	struct port_queue_state queues[PORT_QUEUES_MAX];

	struct port_config config; /* its strings last only as long as port_open() */
	struct port_hooks hooks;
	struct port_state state;
	bool opened;
	bool tx_may_hold_mbufs; /* it has been open, so its device may hold our frames */
	bool wire_up;
	uint32_t mtu_max; /* caps the kernel interface's */

	struct rte_mempool *pool;
	struct rte_device *device;
	bool made_promiscuous;
	struct event *link_timer;
	struct interface *interface;
	LIST_HEAD(, port_lookup) lookups;
	LIST_HEAD(, membership) memberships;
};

/* What follows "KIND:" in `spec`, or NULL if it names another kind. */
const char *port_argument(const char *spec, const struct port_kind *kind);

/* For a kind: the wire has come or gone. */
void port_set_link(struct port *port, bool up);

/* Brings the state up to date, and tells the engine if it changed. */
void port_refresh(struct port *port);

/* As port_transmit(), but past the wrappers. */
uint16_t port_driver_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			      uint16_t count);

/* Signals a queue's descriptor, which must be an eventfd. */
void port_wake(struct port *port, unsigned int queue);

static inline uint64_t mac_as_number(const uint8_t mac[MAC_LEN])
{
	uint64_t number = 0;

	memcpy(&number, mac, MAC_LEN);
	return number;
}
