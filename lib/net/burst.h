/* SPDX-License-Identifier: BSD-3-Clause */
/* Receiving and transmitting. Only the worker that owns a queue calls these. */
#pragma once

#include "net/types.h"

/*
 * Each frame is one mbuf, with any VLAN tag in place. What belongs to the host has been taken out.
 * Call it every round: it also moves the host's frames along.
 */
uint16_t port_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		      uint16_t room);

/* Returns how many frames it took. A link that is down takes them all, and drops them. */
uint16_t port_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		       uint16_t count);

/* The port's `icrc_wanted_flag`, or 0 while the queue has a wrapper, which needs whole frames. */
uint64_t port_icrc_wanted_flag(const struct port *port, unsigned int queue);

/* For a port that `maps_dma`: gets it to free some more of the frames that it has sent. */
void port_drain(struct port *port, unsigned int queue);

/*
 * Shows the port's wrappers the frames that a device sends to itself, and puts up to `room` to be
 * received in their place. Call it every round. As with the next two, `queue` may be that of a
 * worker which has none on the port.
 */
uint16_t port_loop_back(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			uint16_t count, uint16_t room);

/* When a wrapper next has frames to give, on the monotonic clock, or UINT64_MAX. */
uint64_t port_deadline(const struct port *port, unsigned int queue);

/* Whether a wrapper holds frames that wait for something that won't signal. */
bool port_is_blocked(const struct port *port, unsigned int queue);

/*
 * A descriptor to watch with EPOLLIN | EPOLLET and never read, the same until the port closes; or
 * -1 if the port has nothing to signal.
 */
int port_wake_fd(const struct port *port, unsigned int queue);

/*
 * Asks that the next frame signal the descriptor. The worker must then receive once more before it
 * sleeps. Returns false if the port can't signal frames, and the worker may only nap.
 */
bool port_prepare_sleep(struct port *port, unsigned int queue);

/* The worker is polling again. */
void port_resume(struct port *port, unsigned int queue);

/* The frames that port_receive() has left for the application that owns the device, if one does. */
uint16_t port_take_others(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			  uint16_t room);
