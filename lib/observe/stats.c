/* SPDX-License-Identifier: BSD-3-Clause */
#include "observe/stats.h"

#include <assert.h>

#include "control/cma/cma.h"
#include "control/device.h"
#include "control/impair.h"

void readings_add(struct readings *readings, const char *name, const char *meaning, uint64_t value)
{
	assert(readings->count < READINGS_MAX);
	readings->list[readings->count++] = (struct reading){name, meaning, value};
}

static void add_impairment(struct readings *readings, struct device *device)
{
	static const char *const meanings[IMPAIR_COUNTERS] = {
		[IMPAIR_LOST] = "Dropped: on purpose, by the impairment",
		[IMPAIR_DUPLICATED] = "Frames that the impairment duplicated",
		[IMPAIR_REORDERED] = "Frames that the impairment reordered",
		[IMPAIR_CORRUPTED] = "Frames that the impairment corrupted",
		[IMPAIR_MARKED] = "Frames that the impairment marked as congested",
		[IMPAIR_DELAYED] = "Frames that the impairment delayed",
		[IMPAIR_OVERFLOWED] = "Dropped: the impairment had no room to hold or copy them",
	};
	uint64_t counters[IMPAIR_COUNTERS];

	impair_read_counters(device, counters);
	for (enum impair_counter i = 0; i < IMPAIR_COUNTERS; i++)
		readings_add(readings, impair_counter_names[i], meanings[i], counters[i]);
}

static void add_port(struct readings *readings, struct port *port)
{
	struct port_drops drops;

	port_read_drops(port, &drops);
	readings_add(readings, "port_rx_missed",
		     "Dropped: the port's receive ring or socket buffer was full", drops.rx_missed);
	readings_add(readings, "port_rx_firewall",
		     "Dropped: the host's firewall did not let them in", drops.rx_firewall);
	readings_add(readings, "port_rx_no_mbuf", "Dropped: the port had no buffer to receive into",
		     drops.rx_no_mbuf);
	readings_add(readings, "port_rx_too_long", "Dropped: too long for a receive buffer",
		     drops.rx_too_long);
	readings_add(readings, "port_tx_link_down", "Dropped: the link was down",
		     drops.tx_link_down);
	readings_add(readings, "port_rx_nat",
		     "Wrong ICRCs from a peer that has never sent a right one, as through NAT",
		     drops.rx_nat);
	readings_add(readings, "port_tx_queue_full", "Dropped: the host's transmit queue was full",
		     drops.tx_queue_full);
	readings_add(readings, "port_tx_firewall",
		     "Dropped: by this host's firewall, or one that said so", drops.tx_firewall);
	readings_add(readings, "port_tx_unreachable",
		     "Dropped: no route, no such host, or its port 4791 is closed",
		     drops.tx_unreachable);
	readings_add(readings, "port_tx_too_big", "Dropped: larger than the path's MTU",
		     drops.tx_too_big);
	readings_add(readings, "port_tx_errors", "Dropped: the port failed to send them",
		     drops.tx_errors);
	readings_add(readings, "port_host_if_drops",
		     "Dropped: on the way to or from the host's interface", drops.host_if);
}

void readings_take(struct readings *readings, struct device *device)
{
	uint64_t counters[COUNTER_COUNT];

	readings->count = 0;
	device_read_counters(device, counters);
	for (enum counter i = 0; i < COUNTER_COUNT; i++)
		readings_add(readings, counter_name(i), counter_meaning(i), counters[i]);
	readings_add(readings, "events_lost", "Events lost because a program did not read them",
		     device->events_lost);
	cm_status_add_counters(device, readings);
	add_impairment(readings, device);
	add_port(readings, device->port);
}

struct load_query {
	const struct worker *worker;
	struct worker_load load;
};

static void read_load(void *arg)
{
	struct load_query *query = arg;
	const struct worker *worker = query->worker;
	const uint64_t now = monotonic_ns();
	const uint64_t age = now - worker->created_at;
	/* With the round under way, or the idle time would fall once that is counted. */
	const uint64_t busy = worker->busy_ns + (worker->busy_since ? now - worker->busy_since : 0);

	query->load = (struct worker_load){worker->rounds, worker->sleeps, worker->waiter.loans,
					   busy, age - RTE_MIN(busy, age)};
}

struct worker_load readings_of_worker(struct worker *worker)
{
	struct load_query query = {.worker = worker};

	worker_inspect(worker, read_load, &query);
	return query.load;
}
