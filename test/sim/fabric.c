/* SPDX-License-Identifier: BSD-3-Clause */
#include "sim/fabric.h"

#include <stdlib.h>

#include "sim/random.h"
#include "support/unit.h"
#include "wire/ecn.h"

/* Preamble, frame check sequence and the gap between frames. */
#define WIRE_OVERHEAD 24
/* How soon a node that could make no frame tries again. */
#define NAP (20 * MICROSECONDS)
#define DELIVERY_BURST 32

struct transit {
	RB_ENTRY(transit) link;
	uint64_t arrives_at;
	uint64_t serial;
	unsigned int port; /* that it leaves the switch by */
	bool past_switch;
	size_t len;
	uint8_t frame[];
};

static int compare(const struct transit *a, const struct transit *b)
{
	if (a->arrives_at != b->arrives_at)
		return a->arrives_at < b->arrives_at ? -1 : 1;
	return (a->serial > b->serial) - (a->serial < b->serial);
}

RB_GENERATE_INTERNAL(transits, transit, link, compare, __attribute__((unused)) static inline)

static void push(struct fabric *fabric, struct transit *transit, uint64_t arrives_at)
{
	transit->arrives_at = arrives_at;
	transit->serial = fabric->serial++;
	RB_INSERT(transits, &fabric->in_transit, transit);
}

/* Takes the first frame that has arrived by `time`, or returns NULL. */
static struct transit *pop(struct fabric *fabric, uint64_t time)
{
	struct transit *first = RB_MIN(transits, &fabric->in_transit);

	if (!first || first->arrives_at > time)
		return NULL;
	return RB_REMOVE(transits, &fabric->in_transit, first);
}

void fabric_init(struct fabric *fabric, const struct fabric_config *config, uint64_t seed)
{
	*fabric = (struct fabric){.config = *config, .random = seed, .now = 1};
}

void fabric_fini(struct fabric *fabric)
{
	while (!RB_EMPTY(&fabric->in_transit))
		free(pop(fabric, UINT64_MAX));
	while (fabric->node_count)
		node_destroy(fabric->ports[--fabric->node_count].node);
}

struct node *fabric_add_node(struct fabric *fabric, bool ipv6)
{
	struct node *node = node_create(fabric->node_count + 1, ipv6);

	assert_true(fabric->node_count < FABRIC_NODES);
	node->transport.link.bits_per_second = fabric->config.bits_per_second;
	fabric->ports[fabric->node_count++].node = node;
	return node;
}

/* Queues a frame on a link, and returns when it arrives at the other end. */
static uint64_t serialize(const struct fabric *fabric, uint64_t *free_at, size_t len, uint64_t rate)
{
	*free_at = RTE_MAX(*free_at, fabric->now) + (len + WIRE_OVERHEAD) * 8 * SECONDS / rate;
	return *free_at + fabric->config.delay_ns;
}

static void launch(struct fabric *fabric, const uint8_t *frame, size_t len, uint64_t arrives_at)
{
	const struct impairments *impairments = &fabric->config.impairments;
	struct transit *transit = malloc(sizeof(*transit) + len);

	assert_non_null(transit);
	*transit = (struct transit){.port = frame[MAC_LEN - 1] - 1U, .len = len};
	assert_true(transit->port < fabric->node_count);
	memcpy(transit->frame, frame, len);
	if (random_chance(&fabric->random, impairments->corruption)) {
		const uint32_t bit = random_below(&fabric->random, (uint32_t)len * 8);

		transit->frame[bit / 8] ^= 1U << bit % 8;
	}
	if (random_chance(&fabric->random, impairments->reordering))
		arrives_at += random_below(&fabric->random, 8 * (uint32_t)fabric->config.delay_ns);
	push(fabric, transit, arrives_at);
} /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */

void fabric_send(struct fabric *fabric, const struct node *from, const uint8_t *frame, size_t len)
{
	struct fabric_port *port = &fabric->ports[from->number - 1];
	const uint64_t arrives_at =
		serialize(fabric, &port->uplink_free_at, len, fabric->config.bits_per_second);

	if (port->cut_off || random_chance(&fabric->random, fabric->config.impairments.loss))
		return;
	launch(fabric, frame, len, arrives_at);
	if (random_chance(&fabric->random, fabric->config.impairments.duplication))
		launch(fabric, frame, len, arrives_at);
}

uint64_t fabric_queue_bytes(const struct fabric *fabric, const struct node *node)
{
	const uint64_t free_at = fabric->ports[node->number - 1].downlink_free_at;

	return (RTE_MAX(free_at, fabric->now) - fabric->now) *
	       (fabric_port_rate(&fabric->config) / 8000) / MILLISECONDS;
}

static double mark_chance(const struct fabric_config *config, uint64_t depth)
{
	if (!config->mark_to_bytes || depth <= config->mark_from_bytes)
		return 0;
	if (depth >= config->mark_to_bytes)
		return 1;
	return config->mark_chance * (double)(depth - config->mark_from_bytes) /
	       (double)(config->mark_to_bytes - config->mark_from_bytes);
}

uint64_t fabric_cross(struct fabric *fabric, const struct node *to, size_t len)
{
	const struct fabric_config *config = &fabric->config;

	if (config->queue_bytes && fabric_queue_bytes(fabric, to) + len > config->queue_bytes) {
		fabric->overflows++;
		return 0;
	}
	return serialize(fabric, &fabric->ports[to->number - 1].downlink_free_at, len,
			 fabric_port_rate(config));
}

static void switch_frame(struct fabric *fabric, struct transit *transit)
{
	const struct fabric_port *port = &fabric->ports[transit->port];
	const uint64_t depth = fabric_queue_bytes(fabric, port->node);
	const uint64_t arrives_at =
		port->cut_off ? 0 : fabric_cross(fabric, port->node, transit->len);

	if (!arrives_at) {
		free(transit);
		return;
	}
	if (random_chance(&fabric->random, mark_chance(&fabric->config, depth)))
		fabric->marks += ecn_mark_congested(transit->frame + ETHERNET_LEN);
	transit->past_switch = true;
	push(fabric, transit, arrives_at);
}

/* Frames that are due together make one burst, as a worker would take them. */
static void deliver_due(struct fabric *fabric)
{
	struct transit *burst[DELIVERY_BURST], *transit;
	unsigned int count = 0;

	while (count < DELIVERY_BURST && (transit = pop(fabric, fabric->now))) {
		if (transit->past_switch) {
			node_receive(fabric->ports[transit->port].node, transit->frame,
				     transit->len);
			burst[count++] = transit;
		} else {
			switch_frame(fabric, transit);
		}
	}
	for (unsigned int i = 0; i < count; i++)
		transport_flush_writes(&fabric->ports[burst[i]->port].node->transport);
	while (count)
		free(burst[--count]);
}

static void transmit(struct fabric *fabric, struct fabric_port *port)
{
	uint8_t frame[FRAME_MAX];
	size_t len;

	node_transmit(port->node, fabric->config.burst);
	if (!port->node->transport.to_port.count && node_is_ready(port->node))
		port->uplink_free_at = fabric->now + NAP;
	while ((len = node_take_frame(port->node, frame)))
		fabric_send(fabric, port->node, frame, len);
}

uint64_t fabric_next(const struct fabric *fabric)
{
	const struct transit *first = RB_MIN(transits, (struct transits *)&fabric->in_transit);
	uint64_t next = first ? first->arrives_at : UINT64_MAX;

	for (unsigned int i = 0; i < fabric->node_count; i++) {
		const struct fabric_port *port = &fabric->ports[i];
		const uint64_t wanted = node_is_ready(port->node) ? 0 : node_deadline(port->node);
		const uint64_t possible = RTE_MAX(wanted, port->uplink_free_at);

		next = RTE_MIN(next, possible);
	}
	return RTE_MAX(next, fabric->now);
}

void fabric_step(struct fabric *fabric, uint64_t limit)
{
	const uint64_t next = RTE_MIN(fabric_next(fabric), limit);

	/* Rounding up lets arrivals gather into bursts. */
	fabric->now = RTE_ALIGN_CEIL(next, 2ULL * fabric->config.burst * fabric->config.burst);
	for (unsigned int i = 0; i < fabric->node_count; i++)
		fabric->ports[i].node->transport.now = fabric->now;
	deliver_due(fabric);
	for (unsigned int i = 0; i < fabric->node_count; i++) {
		if (fabric->ports[i].uplink_free_at <= fabric->now)
			transmit(fabric, &fabric->ports[i]);
	}
}
