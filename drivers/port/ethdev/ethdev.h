/* SPDX-License-Identifier: BSD-3-Clause */
/* What the drivers with a DPDK ethdev share. Functions return 0 or a negative errno. */
#pragma once

#include <rte_ethdev.h>

#include "net/driver.h"

#define NEEDS_ADDRESS \
	"port '%s' has no address; give it --ip ADDR/LEN, and --host-if NAME unless its peers are uroce too"

enum ethdev_state {
	ETHDEV_STOPPED, /* It has yet to start, or to start again. */
	ETHDEV_RUNNING,
	ETHDEV_RECOVERING, /* Its driver is resetting it, and nothing else may touch it. */
	ETHDEV_REMOVED,
};

/* Such a driver's `priv` is this, or begins with it. */
struct ethdev {
	uint16_t id;
	_Atomic enum ethdev_state state; /* Workers use the device only while it runs. */
	struct rte_device *device;	 /* NULL unless it is ours to configure and close */
	char name[RTE_ETH_NAME_MAX_LEN];
	struct firewall *firewall; /* or NULL */

	/* The driver sets these before ethdev_start(). */
	uint32_t mtu; /* 0 leaves the device's alone */
	bool promiscuous;
	bool isolated; /* The kernel keeps all that no flow rule of ours takes. */
	bool wants_interrupts;

	bool made_promiscuous;
	_Atomic unsigned int events;	    /* that recovery.c has yet to act on */
	uint64_t earlier_drops[PORT_DROPS]; /* A restart may clear the device's counters. */
	uint64_t drops[PORT_DROPS];
	LIST_HEAD(, dma_entry) dma_entries;
};

static inline bool ethdev_is_running(const struct ethdev *self)
{
	return atomic_load_explicit(&self->state, memory_order_acquire) == ETHDEV_RUNNING;
}

static inline bool ethdev_is_af_xdp(const struct rte_eth_dev_info *info)
{
	return strcmp(info->driver_name, "net_af_xdp") == 0;
}

/* ethdev.c: the device's life, and what it reports. */

/* Takes a device that EAL has probed. */
int ethdev_adopt(struct port *port, const char *name, struct rte_eth_dev_info *info,
		 struct error *error);

/* Takes the addresses of the kernel interface beneath the device. */
int ethdev_share_interface(struct port *port, const struct rte_eth_dev_info *info,
			   struct error *error);

/* Configures, starts and attaches an adopted device. */
int ethdev_start(struct port *port, const struct rte_eth_dev_info *info, struct error *error);

/* Takes the abilities, MAC, speed and link from a device that runs with these offloads. */
int ethdev_attach(struct port *port, uint64_t tx_offloads, struct error *error);

/* Stops an adopted device, and gives it back to its bus. */
void ethdev_release(struct port *port);

void ethdev_close(struct port *port);
void ethdev_read_drops(struct port *port, uint64_t drops[PORT_DROPS]);
void ethdev_read_counters(struct port *port, port_counter_fn *take, void *arg);
int ethdev_update_gids(struct port *port, struct error *error);
void ethdev_update_mac(struct port *port);
void ethdev_resolved(struct port *port, const struct ip_addr *src, const struct ip_addr *dst);

/* configure.c */

/* The offloads that ethdev_configure() asks for. */
uint64_t ethdev_tx_offloads(const struct port *port, const struct rte_eth_dev_info *info);

/* Takes a stopped device to where it has started, at first or after a reset. */
int ethdev_configure(struct port *port, struct error *error);

/* burst.c, for workers */

port_burst_fn ethdev_receive, ethdev_transmit;
void ethdev_set_asleep(struct port *port, unsigned int queue, bool asleep);
void ethdev_drain(struct port *port, unsigned int queue);

/* interrupts.c */

/* Gives each queue a descriptor that outlasts resets of the device. */
int ethdev_interrupts_open(struct port *port);
void ethdev_interrupts_close(struct port *port);

/* Connects a device that has just started. Returns false if its queues can't interrupt. */
bool ethdev_interrupts_connect(struct port *port);

/* recovery.c */

void ethdev_watch_events(struct ethdev *self);
void ethdev_unwatch_events(struct ethdev *self);

/* Resets, restarts or releases the device, as its events ask. Call it now and then. */
void ethdev_recover(struct port *port);
void ethdev_restart(struct port *port);

/* dma.c */

int ethdev_dma_map(struct port *port, void *base, size_t len);
void ethdev_dma_unmap(struct port *port, void *base);
void ethdev_dma_unmap_all(struct port *port);

/* flows.c: replaces an isolated device's rules with those for the port's GIDs. */
int ethdev_update_flows(struct port *port, struct error *error);

/* The members of struct port_ops that are the same for all. */
#define ETHDEV_OPS                                                              \
	.read_drops = ethdev_read_drops, .read_counters = ethdev_read_counters, \
	.update_gids = ethdev_update_gids, .update_mac = ethdev_update_mac,     \
	.resolved = ethdev_resolved, .transmit = ethdev_transmit
