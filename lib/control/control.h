/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine as its own files see it. All of it belongs to the control thread. */
#pragma once

#include <sys/queue.h>

#include "engine/engine.h"
#include "transport/core/pools.h"

struct client;
struct cma;
struct device;
struct failures;
struct listener;
struct worker;

struct engine {
	struct engine_config config;
	struct event_base *events;
	struct listener *listener;
	bool eal_started;
	bool has_sysfs;
	struct pools pools;
	unsigned int worker_count;
	struct worker *workers[LIMIT_WORKERS];
	unsigned int device_count;
	struct device *devices[LIMIT_DEVICES];
	struct cma *cm;
	unsigned int client_count;
	TAILQ_HEAD(, client) clients;
	struct log log;
	struct failures *failures;
	struct metrics *metrics;
	struct event *telemetry; /* the timer that renews what it reports */
};

/* Returns once every worker has ended the round that it was in. */
void engine_quiesce(struct engine *engine);
