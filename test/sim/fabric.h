/* SPDX-License-Identifier: BSD-3-Clause */
/* Nodes round one switch, on a virtual clock. Every link has the same delay. */
#pragma once

#include <bsd/sys/tree.h>

#include "sim/node.h"

#define FABRIC_NODES 40

/* Chances for each frame. */
struct impairments {
	double loss;
	double duplication;
	double reordering;
	double corruption;
};

struct fabric_config {
	uint64_t bits_per_second;
	uint64_t bottleneck_bits_per_second; /* of the switch's ports, if they are slower */
	uint64_t delay_ns;		     /* of each link */
	uint64_t queue_bytes;		     /* at each of the switch's ports; 0 for no limit */
	/* The chance of a CE mark rises from 0 to `mark_chance` between these depths, then to 1. */
	uint64_t mark_from_bytes;
	uint64_t mark_to_bytes; /* 0 for no marks */
	double mark_chance;
	uint32_t burst; /* frames that a node makes at once: a power of two */
	struct impairments impairments;
};

struct fabric_port {
	struct node *node;
	bool cut_off;
	uint64_t uplink_free_at;
	uint64_t downlink_free_at;
};

struct fabric {
	struct fabric_config config;
	uint64_t random;
	uint64_t now;
	uint64_t overflows;
	uint64_t marks;
	unsigned int node_count;
	struct fabric_port ports[FABRIC_NODES]; /* node n is at index n - 1 */
	RB_HEAD(transits, transit) in_transit;	/* by time of arrival */
	uint64_t serial;
};

void fabric_init(struct fabric *fabric, const struct fabric_config *config, uint64_t seed);

/* Destroys the nodes too. */
void fabric_fini(struct fabric *fabric);

struct node *fabric_add_node(struct fabric *fabric, bool ipv6);

/* Puts a frame on a node's link. */
void fabric_send(struct fabric *fabric, const struct node *from, const uint8_t *frame, size_t len);

/* Queues other traffic at the switch's port for a node. Returns when it arrives, or 0 for never. */
uint64_t fabric_cross(struct fabric *fabric, const struct node *to, size_t len);

static inline uint64_t fabric_port_rate(const struct fabric_config *config)
{
	return config->bottleneck_bits_per_second ? config->bottleneck_bits_per_second
						  : config->bits_per_second;
}

/* When something next happens, or UINT64_MAX. */
uint64_t fabric_next(const struct fabric *fabric);

/* Moves the clock to the next event, but not past `limit`, and runs all that is due. */
void fabric_step(struct fabric *fabric, uint64_t limit);

/* The bytes that wait at the switch for a node. */
uint64_t fabric_queue_bytes(const struct fabric *fabric, const struct node *node);
