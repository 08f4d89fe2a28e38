/* SPDX-License-Identifier: BSD-3-Clause */
/* The set-up that all kinds with a DPDK device share. Failures are a negative errno and a text. */
#pragma once

#include <rte_ethdev.h>

#include "net/driver.h"

#define JUMBO_MTU 9216U
/* AF_XDP wants a whole mbuf, and the kernel's headroom, within one page. */
#define AF_XDP_MTU 3498U

struct ethdev_options {
	unsigned int queues;
	uint32_t mtu; /* to set on the device, or 0 to leave it alone */
	bool promiscuous;
};

/* The bytes of DPDK's memory that such a port will take. */
size_t ethdev_memory(const struct port_config *config);

/* Makes a virtual device from "DRIVER[,KEY=VALUE]...", under a name that no other has. */
int ethdev_create(struct port *port, const char *devargs, struct rte_eth_dev_info *info,
		  struct error *error);

/* Takes a device that EAL has probed. */
int ethdev_adopt(struct port *port, const char *name, struct rte_eth_dev_info *info,
		 struct error *error);

/* How many of the wanted queues the device has. */
unsigned int ethdev_queues(const struct port *port, const struct rte_eth_dev_info *info);

bool ethdev_is_af_xdp(const struct rte_eth_dev_info *info);

/* Takes the addresses of the kernel interface beneath the device. */
int ethdev_share_interface(struct port *port, const struct rte_eth_dev_info *info,
			   struct error *error);

int ethdev_make_pool(struct port *port, bool for_af_xdp, struct error *error);

/* Configures and starts the device, and makes the port's receive pool if there is none yet. */
int ethdev_start(struct port *port, const struct ethdev_options *options, struct error *error);

/*
 * Starts a device that is ours alone, and takes the abilities, MAC, speed and link from it. It
 * can't wake a worker.
 */
int ethdev_start_polled(struct port *port, const struct ethdev_options *options,
			struct error *error);

/* The same for a device that has been started with these transmit offloads. */
int ethdev_follow_polled(struct port *port, uint64_t tx_offloads, struct error *error);

/* Stops and removes the device, if there is one. */
void ethdev_close(struct port *port);

/* Tells the device of a new MAC in the port's state. */
void ethdev_follow_mac(struct port *port);

void ethdev_add_drops(struct port *port, struct port_drops *drops);

/* For struct port_kind. */
uint16_t ethdev_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			uint16_t room);
uint16_t ethdev_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			 uint16_t count);
