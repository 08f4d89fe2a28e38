/* SPDX-License-Identifier: BSD-3-Clause */
/* What the status, the metrics and the telemetry all report. For the control thread. */
#pragma once

#include <stdint.h>

#define STATS_MAX 192

struct device;
struct worker;

struct stats_entry {
	const char *name;
	const char *meaning;
	uint64_t value;
};

struct stats {
	unsigned int count;
	struct stats_entry list[STATS_MAX];
};

struct worker_load {
	uint64_t rounds;
	uint64_t sleeps;
	uint64_t loans;	  /* times that a waiting program lent the worker its CPU */
	uint64_t busy_ns; /* in rounds that had work */
	uint64_t idle_ns; /* asleep, or polling without work */
};

/* Every counter of the device, its port and its connection manager, always in the same order. */
void stats_read_device(struct stats *stats, struct device *device);

/* The same without waking or awaiting a worker, and so not all of one moment. */
void stats_peek_device(struct stats *stats, struct device *device);

struct worker_load stats_read_worker(struct worker *worker);
