/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Obeying the host's firewall, on a port that copies frames from an interface before the firewall
 * has seen them. A peer is admitted only while the kernel also lets its datagrams through.
 */
#pragma once

#include "net/driver.h"

int firewall_open(struct port *port, struct error *error);
void firewall_close(struct port *port);

/* For struct port_kind. Does nothing on a port that has not called firewall_open(). */
int firewall_update_gids(struct port *port, struct error *error);

/* We are about to send from one of our addresses to `dst`, which may be another of this host's. */
void firewall_announce(struct firewall *firewall, const struct ip_addr *src,
		       const struct ip_addr *dst);

uint64_t firewall_refused(const struct firewall *firewall);

/* Workers */

/*
 * Takes `count` RoCE frames, and puts back up to `room` that are admitted. The frames of a peer
 * that the kernel has yet to let through wait for a later call, and keep their order.
 */
uint16_t firewall_admit(struct firewall *firewall, unsigned int queue, struct rte_mbuf **frames,
			uint16_t count, uint16_t room);

/* Whether frames wait. Nothing signals their admission. */
bool firewall_holds_frames(const struct firewall *firewall, unsigned int queue);
