/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A wrapper stands between one of a port's queues and its worker, and may read, drop, add or delay
 * frames. All of this is for the queue's worker, or for when no worker is running.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct port;
struct port_wrapper;
struct rte_mbuf;

/* A frame passes through the wrappers in this order, whether it is received or transmitted. */
enum port_stage {
	PORT_STAGE_DEMUX,   /* takes out what is not for the engine */
	PORT_STAGE_FILTER,  /* decides what may enter */
	PORT_STAGE_MANGLE,  /* changes the traffic */
	PORT_STAGE_OBSERVE, /* only reads it */
};

/* Takes `count` frames, puts up to `room` in their place, and returns their number. */
typedef uint16_t port_filter_fn(struct port_wrapper *wrapper, struct rte_mbuf **frames,
				uint16_t count, uint16_t room);

/* Every function is optional. The two filters are called in every round, even with no frames. */
struct port_wrapper_ops {
	enum port_stage stage;
	port_filter_fn *receive;
	port_filter_fn *loop_back;
	/* As port_transmit(). It passes frames on with port_wrapper_transmit(). */
	uint16_t (*transmit)(struct port_wrapper *wrapper, struct rte_mbuf **frames,
			     uint16_t count);
	/* As port_deadline() and port_is_blocked(). */
	uint64_t (*deadline)(const struct port_wrapper *wrapper);
	bool (*is_blocked)(const struct port_wrapper *wrapper);
};

/* The owner embeds this in its own state, and sets the first three members. */
struct port_wrapper {
	const struct port_wrapper_ops *ops;
	struct port *port;
	unsigned int queue;
	SLIST_ENTRY(port_wrapper) next;
};

void port_wrap(struct port_wrapper *wrapper);

/* A wrapper may remove itself from within one of its filters. */
void port_unwrap(struct port_wrapper *wrapper);

/* Gives frames to the next wrapper, or else to the driver. Returns how many were taken. */
uint16_t port_wrapper_transmit(struct port_wrapper *wrapper, struct rte_mbuf **frames,
			       uint16_t count);

/* Gives frames straight to the driver. */
uint16_t port_transmit_unwrapped(struct port *port, unsigned int queue, struct rte_mbuf **frames,
				 uint16_t count);
