/* SPDX-License-Identifier: BSD-3-Clause */
#include "observe/stats.h"

#include <assert.h>

#include "control/cma/session.h"
#include "control/impair.h"

static void stats_add(struct stats *stats, const char *name, const char *meaning, uint64_t value)
{
	assert(stats->count < STATS_MAX);
	stats->list[stats->count++] = (struct stats_entry){name, meaning, value};
}

static void add_cm(struct stats *stats, const struct cma_device *device)
{
	const struct cm_counters *counts = cm_counters(device->cm);

#define X(name, meaning) stats_add(stats, "cm_" #name, "CM: " meaning, counts->name);
	CM_COUNTERS(X)
#undef X
	stats_add(stats, "cm_tx_dropped", "CM: MADs dropped before they reached the port",
		  device->tx_dropped);
}

static void add_impairment(struct stats *stats, struct device *device)
{
	uint64_t counters[IMPAIR_COUNTERS];

	impair_read_counters(device, counters);
#define X(counter, name, meaning) stats_add(stats, "impair_" name, meaning, counters[counter]);
	IMPAIR_COUNTER_LIST(X)
#undef X
}

static void add_port(struct stats *stats, struct port *port)
{
	uint64_t drops[PORT_DROPS];

	port_read_drops(port, drops);
#define X(drop, name, meaning) stats_add(stats, "port_" name, meaning, drops[drop]);
	PORT_DROP_LIST(X)
#undef X
}

static void fill(struct stats *stats, struct device *device, const uint64_t counters[COUNTER_COUNT])
{
	stats->count = 0;
	for (enum counter i = 0; i < COUNTER_COUNT; i++)
		stats_add(stats, counter_name(i), counter_meaning(i), counters[i]);
	stats_add(stats, "events_lost", "Events lost because a program did not read them",
		  device->events_lost);
	stats_add(stats, "dma_mapped", "Regions that were mapped for the NIC to send from",
		  device->dp.dma_mapped);
	stats_add(stats, "dma_refused", "Regions that could not be, whose payloads are copied",
		  device->dp.dma_refused);
	add_cm(stats, &device->control->cma->devices[device->index]);
	add_impairment(stats, device);
	add_port(stats, device->port);
}

void stats_read_device(struct stats *stats, struct device *device)
{
	uint64_t counters[COUNTER_COUNT];

	device_read_counters(device, counters);
	fill(stats, device, counters);
}

/* A worker's counters are aligned words that only it writes, so a reader gets old or new. */
__attribute__((no_sanitize("thread"))) static uint64_t peek(const volatile uint64_t *counter)
{
	return *counter;
}

void stats_peek_device(struct stats *stats, struct device *device)
{
	uint64_t counters[COUNTER_COUNT] = {0};

	for (unsigned int queue = 0; queue < device->dp.queue_count; queue++) {
		for (enum counter i = 0; i < COUNTER_COUNT; i++)
			counters[i] += peek(&device->dp.queues[queue]->transport.counters[i]);
	}
	fill(stats, device, counters);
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
	/* Include the current round, so that the idle time never goes backwards. */
	const uint64_t busy = worker->busy_ns + (worker->busy_since ? now - worker->busy_since : 0);

	query->load = (struct worker_load){worker->rounds, worker->waiter.sleeps,
					   worker->waiter.loans, busy, age - RTE_MIN(busy, age)};
}

struct worker_load stats_read_worker(struct worker *worker)
{
	struct load_query query = {.worker = worker};

	worker_inspect(worker, read_load, &query);
	return query.load;
}
