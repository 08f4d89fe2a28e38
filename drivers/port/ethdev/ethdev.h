/* SPDX-License-Identifier: BSD-3-Clause */
/* What the drivers with a DPDK ethdev share. Functions return 0 or a negative errno. */
#pragma once

#include <rte_ethdev.h>

#include "net/driver.h"

#define NEEDS_ADDRESS \
	"port '%s' has no address; give it --ip ADDR/LEN, and --host-if NAME unless its peers are uroce too"

/* Such a driver's `priv` is this, or begins with it. */
struct ethdev {
	uint16_t id;
	struct rte_device *device; /* NULL unless it is ours to configure and close */
	bool made_promiscuous;
	struct firewall *firewall; /* or NULL */
};

/* Takes a device that EAL has probed. */
int ethdev_adopt(struct port *port, const char *name, struct rte_eth_dev_info *info,
		 struct error *error);

bool ethdev_is_af_xdp(const struct rte_eth_dev_info *info);

/* Takes the addresses of the kernel interface beneath the device. */
int ethdev_share_interface(struct port *port, const struct rte_eth_dev_info *info,
			   struct error *error);

/* Configures, starts and attaches an adopted device. An `mtu` of 0 leaves the device's alone. */
int ethdev_start(struct port *port, const struct rte_eth_dev_info *info, uint32_t mtu,
		 bool promiscuous, struct error *error);

/* Takes the abilities, MAC, speed and link from a device that runs with these offloads. */
int ethdev_attach(struct port *port, uint64_t tx_offloads, struct error *error);

void ethdev_close(struct port *port);
void ethdev_read_drops(struct port *port, uint64_t drops[PORT_DROPS]);
int ethdev_update_gids(struct port *port, struct error *error);
void ethdev_update_mac(struct port *port);
void ethdev_resolved(struct port *port, const struct ip_addr *src, const struct ip_addr *dst);
port_burst_fn ethdev_receive, ethdev_transmit;

/* The members of struct port_ops that are the same for all. */
#define ETHDEV_OPS                                                          \
	.read_drops = ethdev_read_drops, .update_gids = ethdev_update_gids, \
	.update_mac = ethdev_update_mac, .resolved = ethdev_resolved, .transmit = ethdev_transmit
