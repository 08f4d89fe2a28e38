/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A wrapper that obeys the host's firewall, for a driver that copies frames from an interface
 * before the firewall has seen them. A peer is admitted only while the kernel also lets its
 * datagrams in.
 */
#pragma once

#include "net/types.h"

struct firewall;

/* Wraps every queue of the port. Close `firewall`, which may stay NULL, whatever the result. */
int firewall_open(struct port *port, struct firewall **firewall, struct error *error);
void firewall_close(struct firewall *firewall);

/* For the driver's `update_gids` and `resolved`. */
int firewall_update_gids(struct firewall *firewall, struct error *error);
void firewall_announce(struct firewall *firewall, const struct ip_addr *src,
		       const struct ip_addr *dst);
