/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The inside of a port, and what its driver supplies.
 *
 * A port's addresses come from a kernel interface if it has one (`ifindex`): either one that it
 * shares with the host, or its own TAP. Otherwise they are static: see static_addr.h.
 */
#pragma once

#include <net/ethernet.h>
#include <stdalign.h>
#include <stdatomic.h>

#include <rte_mbuf.h>

#include "net/types.h"
#include "net/wrapper.h"
#include "wire/bytes.h"

#define PORT_QUEUES_MAX 16U
#define PORT_EVENTS_MAX 8
#define PORT_DESCRIPTORS 1024 /* what we ask for in a device's ring */
#define JUMBO_MTU 9216U
/* For ports with no wire: enough for the largest RoCE MTU, and a speed to report. */
#define VIRTUAL_MTU 4200U
#define VIRTUAL_SPEED_MBPS 100000U
#define UNKNOWN_SPEED_MBPS 10000U

typedef uint16_t port_burst_fn(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			       uint16_t count);

/* Only `open`, `receive` and `transmit` are required. */
struct port_ops {
	size_t priv_size; /* of `port->priv`, which starts zeroed */

	/* Finds what is wrong before DPDK has started. */
	int (*check)(const struct port_config *config, const char *argument, struct error *error);
	/* Sets the abilities, the link, and either `ifindex` or the MTU. */
	int (*open)(struct port *port, const char *argument, struct error *error);
	/* It is also called after `open` has failed. */
	void (*close)(struct port *port);
	/* Adds the drops that the device or the kernel has counted. */
	void (*read_drops)(struct port *port, uint64_t drops[PORT_DROPS]);
	void (*read_counters)(struct port *port, port_counter_fn *take, void *arg);
	/* The GIDs, or the MAC of the host interface, have been set or have changed. */
	int (*update_gids)(struct port *port, struct error *error);
	void (*update_mac)(struct port *port);
	/* We are about to send from `src` to `dst`. */
	void (*resolved)(struct port *port, const struct ip_addr *src, const struct ip_addr *dst);
	/* Without these, the kernel interface joins the group. */
	int (*join)(struct port *port, const struct ip_addr *group);
	void (*leave)(struct port *port, const struct ip_addr *group);
	/* A port that `maps_dma` has these three, and `drain`. port.h describes them. */
	int (*dma_map)(struct port *port, void *base, size_t len);
	void (*dma_unmap)(struct port *port, void *base);
	void (*restart)(struct port *port);

	/* Workers call the rest. */
	port_burst_fn *receive;
	port_burst_fn *transmit;
	void (*set_asleep)(struct port *port, unsigned int queue, bool asleep);
	void (*drain)(struct port *port, unsigned int queue);
	/* For a device with another user: keep a received frame for that user, and hand them over.
	 */
	void (*keep_other)(struct port *port, unsigned int queue, struct rte_mbuf *frame);
	port_burst_fn *take_others;
};

struct port_queue_state {
	alignas(RTE_CACHE_LINE_SIZE) int wake_fd;
	int kick_fd;	     /* an eventfd that signals `wake_fd` where that is none, or -1 */
	bool burst_withheld; /* The wrappers passed on nothing of the last burst. */
	SLIST_HEAD(, port_wrapper) wrappers; /* in the order of their stages */
	_Atomic uint64_t drops[PORT_DROPS];
};

struct port_event {
	struct event *event;
	void (*callback)(void *arg);
	void *arg;
};

struct port {
	/* Workers read these. */
	const struct port_ops *ops;
	struct rte_mempool *pool; /* for received frames */
	struct host_if *host_if;
	_Atomic uint64_t mac;
	_Atomic bool link_up;
	_Atomic bool lacks_rx_interrupt;
	unsigned int ifindex;
	struct port_abilities abilities;
	struct port_queue_state queues[PORT_QUEUES_MAX];

	const struct port_driver *driver;
	struct port_config config; /* Its strings last only as long as port_open(). */
	struct port_hooks hooks;
	struct port_state state;
	bool opened;
	bool tx_may_hold_mbufs;
	bool receives_all; /* The device also delivers frames that are not for the engine. */
	bool wire_up;
	bool interface_up;
	uint32_t mtu_max;    /* caps the kernel interface's */
	uint32_t device_mtu; /* where the device's buffers must hold more than we use; else 0 */

	struct mnl_socket *interface_monitor;
	struct port_wrapper demux[PORT_QUEUES_MAX];
	struct port_event events[PORT_EVENTS_MAX];
	unsigned int event_count;
	LIST_HEAD(, membership) memberships;
	void *priv;
};

/*
 * Until the port closes, the control thread runs `callback` whenever `fd` is readable or, if that
 * is -1, every `period_us`. Returns NULL when out of memory.
 */
struct event *port_add_event(struct port *port, int fd, long period_us, void (*callback)(void *arg),
			     void *arg);

/* Returns once no worker can still be using what the caller has just withdrawn. */
void port_quiesce(const struct port *port);

/* Signals a queue's descriptor, which must be an eventfd or have a `kick_fd`. */
void port_wake(struct port *port, unsigned int queue);

/* Gives the port its `icrc_good_flag` and, if it `fills` ICRCs in, its `icrc_wanted_flag`. */
int port_offer_icrc(struct port *port, bool fills, struct error *error);

/* Makes `port->pool`. With `page_sized`, it is an array of pages that each hold one mbuf. */
int port_make_pool(struct port *port, bool page_sized, struct error *error);

/* The bytes of DPDK's memory that such a pool takes. */
size_t port_pool_memory(unsigned int queues, unsigned int descriptors, uint32_t mtu);

static inline uint64_t mac_as_number(const uint8_t mac[MAC_LEN])
{
	uint64_t number = 0;

	memcpy(&number, mac, MAC_LEN);
	return number;
}

/* Returns the length of a frame's Ethernet header, with any VLAN tag. */
static inline unsigned int frame_l2_len(const struct rte_mbuf *frame, uint16_t *ether_type)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(frame, const uint8_t *);
	const bool tagged = get_be16(&bytes[ETHERNET_LEN - 2]) == ETHERTYPE_VLAN;
	const unsigned int len = ETHERNET_LEN + (tagged ? VLAN_TAG_LEN : 0);

	*ether_type = get_be16(&bytes[len - 2]);
	return len;
}
