/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An Ethernet port as the engine needs it. Except for burst.h, everything happens on the control
 * thread, whose event loop the port shares. Functions return 0 or a negative errno.
 */
#pragma once

#include "net/burst.h"
#include "net/multicast.h"
#include "net/resolve.h"

struct port_ops;

/* These two are behind port_check() and port_probe(), which find the driver. */
int port_validate(const struct port_driver *driver, const struct port_ops *ops,
		  const struct port_config *config, struct error *error);
int port_open(const struct port_driver *driver, const struct port_ops *ops,
	      const struct port_config *config, const struct port_hooks *hooks, struct port **port,
	      struct error *error);

/* First stop the workers, free all received mbufs, cancel all lookups and leave all groups. */
void port_close(struct port *port);

/* The largest RoCE MTU that an Ethernet MTU has room for, or else the smallest that there is. */
uint32_t port_roce_mtu(uint32_t ethernet_mtu);

const struct port_abilities *port_abilities(const struct port *port);
const struct port_state *port_state(const struct port *port);
void port_read_drops(struct port *port, uint64_t drops[PORT_DROPS]);

/* Gives `take` each of the counters that the device itself keeps, under its driver's name. */
void port_read_counters(struct port *port, port_counter_fn *take, void *arg);

/*
 * These three are for a port that `maps_dma`. Mapping pins whole pages, and fails if any is mapped
 * already. Closing the port unmaps all. A restart drops what the device holds.
 */
int port_dma_map(struct port *port, void *base, size_t len);
void port_dma_unmap(struct port *port, void *base);
void port_restart(struct port *port);

/* For a driver: the link has come up or gone down. */
void port_set_link(struct port *port, bool up);
