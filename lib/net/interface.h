/* SPDX-License-Identifier: BSD-3-Clause */
/* Following a port's kernel interface: its link, MAC and MTU, and its and its VLANs' addresses. */
#pragma once

#include "net/driver.h"

/*
 * Starts to follow `port->ifindex`. If that is shared with the host, it must hold the configured
 * addresses, or else some address.
 */
int interface_monitor(struct port *port, struct error *error);

void interface_release(struct port *port);

/* Reads the MAC, MTU and GIDs into the port's state. Returns whether the GIDs changed. */
bool interface_update(struct port *port);

/* As of the last update. */
bool interface_is_up(const struct port *port);

/* Checks that we may have the kernel resolve neighbours; `what` names the thing that needs it. */
int interface_check_rights(const char *what, bool raw, struct error *error);
