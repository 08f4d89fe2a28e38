/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A TAP that gives the host a way onto a port that we own. It holds the port's addresses and gets
 * all that is not RoCE. The control thread reads and writes it; rings carry its frames.
 */
#pragma once

#include "net/types.h"

/* The queue that transmits the host's frames. */
#define HOST_IF_QUEUE 0

/* `name` may be NULL, for a driver's default. */
int host_if_check(const char *name, struct error *error);

/* Sets `port->host_if` and `port->ifindex`. */
int host_if_open(struct port *port, struct error *error);
void host_if_close(struct port *port);

/* Shows the host whether the wire is up. */
void host_if_update_carrier(const struct port *port);

/* Workers */

/* Takes a frame for the host, which gets it after the next flush. */
void host_if_deliver(struct port *port, struct rte_mbuf *frame);
void host_if_flush(struct port *port);

/* Sends what the host has written. */
void host_if_transmit(struct port *port);
