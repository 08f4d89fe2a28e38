/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of port drivers, and the only way to them. Functions return 0 or a negative errno. */
#pragma once

#include "net/types.h"

/* A line names a struct port_ops and fills in a struct port_driver. External drivers come last. */
/* clang-format off */
#define PORT_DRIVERS(X) \
	X(loop_ops, "loop", .is_loopback = true) \
	X(udp_ops, "udp", "IFACE", .argument_is_optional = true, .shares_interface = true, \
	  .uses_sockets = true) \
	X(memif_ops, "memif", "PATH", .takes_host_if = true, .is_point_to_point = true) \
	X(af_packet_ops, "af_packet", "IFACE", .shares_interface = true) \
	X(pci_ops, "pci", "ADDRESS", .takes_host_if = true, .default_host_if = "uroce%d", \
	  .drives_nic = true) \
	X(vmbus_ops, "vmbus", "UUID", .takes_host_if = true, .default_host_if = "uroce%d", \
	  .drives_nic = true) \
	X(vdev_ops, "vdev", "DEVARGS", .takes_host_if = true, .takes_devargs = true) \
	X(external_ops, "ethdev", "ID", .takes_host_if = true, .is_external = true)
/* clang-format on */

struct eal_config;

/* The last entry has no name and no abilities. */
extern const struct port_driver port_drivers[];

/* Returns the last entry if the spec names no driver. Unlike the rest, this does not link DPDK. */
const struct port_driver *port_driver_find(const char *spec);

/* Finds what is wrong before DPDK starts: the syntax, a missing interface, a missing right. */
int port_check(const struct port_config *config, struct error *error);

/*
 * Adds the memory and any device that the port will need to EAL's configuration. Returns how many
 * transmit descriptors it will ask for.
 */
unsigned int port_add_needs(const struct port_config *config, struct eal_config *eal);

/* Checks a port and opens it. */
int port_probe(const struct port_config *config, const struct port_hooks *hooks, struct port **port,
	       struct error *error);
