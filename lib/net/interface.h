/* SPDX-License-Identifier: BSD-3-Clause */
/* Monitoring a port's kernel interface: its link, MAC, MTU and addresses, and those of its VLANs.
 */
#pragma once

#include "net/types.h"

/* The abstract socket that a port holds while it copies an interface's frames, by its index. */
#define INTERFACE_CLAIM "uroce/af_packet/%u"

/*
 * Reads `port->ifindex`, and from then on calls `changed` whenever it may have changed. If it is
 * shared with the host, it must hold the configured addresses, or else some address.
 */
int interface_monitor(struct port *port, void (*changed)(void *port), struct error *error);

/* Discards the kernel's notifications. `changed` must do this. */
void interface_drain(struct port *port);

/* Reads the link, MAC, MTU and GIDs into the port. Returns whether the GIDs changed. */
bool interface_update(struct port *port);

/* Checks that we may have the kernel resolve neighbours; `what` names the thing that needs it. */
int interface_check_rights(const char *what, bool raw, struct error *error);
