/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>

#include "control/quota.h"
#include "control/client.h"
#include "control/cma/cma.h"
#include "control/device.h"
#include "engine/listener.h"
#include "control/control.h"
#include "datapath/worker.h"
#include "dpdk/eal.h"
#include "observe/failures.h"
#include "observe/metrics.h"
#include "observe/sysfs.h"
#include "observe/telemetry.h"

static void do_nothing(void *arg __rte_unused)
{
}

void engine_quiesce(struct engine *engine)
{
	for (unsigned int i = 0; i < engine->worker_count; i++)
		worker_call(engine->workers[i], do_nothing, NULL);
}

static unsigned int workers_wanted(const struct engine_config *config)
{
	return config->cpu_count ? config->cpu_count : 1;
}

int engine_check_device(struct engine_config *config, unsigned int index, struct error *error)
{
	struct device_config *device = &config->devices[index];
	const int result = device_check_name(device->name, error);

	for (unsigned int other = 0; other < index; other++) {
		if (strcmp(device->name, config->devices[other].name) == 0)
			return error_set(error, EINVAL,
					 "two devices are named %s: give one another --device",
					 device->name);
	}
	device->port.queues = workers_wanted(config);
	return result ? result : port_check(&device->port, error);
}

static struct eal_config describe_eal(const struct engine_config *config,
				      struct port_config ports[LIMIT_DEVICES])
{
	const unsigned int workers = workers_wanted(config);
	const struct eal_config eal = {
		.ports = ports,
		.port_count = config->device_count,
		.memory = pools_memory(workers) + config->device_count * device_memory(workers),
		.arguments = config->eal_arguments,
		.argument_count = config->eal_argument_count,
		.telemetry = config->telemetry,
	};

	for (unsigned int i = 0; i < config->device_count; i++)
		ports[i] = config->devices[i].port;
	return eal;
}

int engine_check_memory(const struct engine_config *config, struct error *error)
{
	struct port_config ports[LIMIT_DEVICES];
	const struct eal_config eal = describe_eal(config, ports);

	return eal_check_memory(&eal, error);
}

static int start_dpdk(struct engine *engine, struct error *error)
{
	const struct engine_config *config = &engine->config;
	struct port_config ports[LIMIT_DEVICES];
	const struct eal_config eal = describe_eal(config, ports);

	if (config->mode != ENGINE_IN_DPDK_APP) {
		const int result = eal_start(&eal, error);

		if (result)
			return result;
		engine->eal_started = true;
	}
	if (pools_create(&engine->pools, workers_wanted(config)))
		return error_set(
			error, ENOMEM,
			"DPDK has too little memory for the packet buffers: it needs %zu MiB beside the ports' own",
			eal.memory >> 20);
	return 0;
}

/* A worker that was given a core, or told to poll, needs no help from the program. */
static enum worker_mode choose_mode(const struct engine_config *config)
{
	if (config->mode == ENGINE_IN_DPDK_APP)
		return WORKER_LCORE;
	if (config->mode == ENGINE_IN_PROCESS && !config->cpu_count && !config->busy_poll)
		return WORKER_ASSISTED;
	return WORKER_THREAD;
}

static int create_workers(struct engine *engine, struct error *error)
{
	const struct engine_config *config = &engine->config;

	while (engine->worker_count < workers_wanted(config)) {
		const unsigned int index = engine->worker_count;
		const bool pinned = config->cpu_count && config->mode != ENGINE_IN_DPDK_APP;
		const int result = worker_create(index, pinned ? (int)config->cpus[index] : -1,
						 config->busy_poll, &engine->workers[index]);

		if (result)
			return error_set(error, -result, "can't make a worker: %s",
					 strerror(-result));
		engine->workers[index]->mode = choose_mode(config);
		engine->worker_count++;
	}
	return 0;
}

static int open_devices(struct engine *engine, struct error *error)
{
	while (engine->device_count < engine->config.device_count) {
		const unsigned int index = engine->device_count;
		const int result = device_open(engine, index, &engine->devices[index], error);

		if (result)
			return result;
		engine->device_count++;
	}
	return 0;
}

static int start_workers(struct engine *engine, struct error *error)
{
	for (unsigned int i = 0; i < engine->worker_count; i++) {
		const int result = worker_start(engine->workers[i]);

		if (result == -EINVAL)
			return error_set(
				error, EINVAL,
				"CPU %u is not available: give --cores only CPUs that this process may run on",
				engine->config.cpus[i]);
		if (result)
			return error_set(error, -result, "can't start a worker: %s",
					 strerror(-result));
	}
	return 0;
}

static int start(struct engine *engine, struct error *error)
{
	int result = 0;

	for (unsigned int i = 0; !result && i < engine->config.device_count; i++)
		result = engine_check_device(&engine->config, i, error);
	if (!result)
		result = listener_claim(engine, &engine->listener, error);
	if (!result)
		result = failures_open(engine, error);
	if (!result)
		result = metrics_open(engine, error);
	if (!result)
		result = start_dpdk(engine, error);
	if (!result)
		result = create_workers(engine, error);
	if (!result)
		result = open_devices(engine, error);
	if (!result)
		result = start_workers(engine, error);
	if (!result)
		result = cma_start(engine, error);
	if (!result)
		result = sysfs_create(engine, error);
	if (!result)
		result = telemetry_open(engine, error);
	if (!result)
		result = listener_open(engine->listener, error);
	return result;
}

int engine_start(const struct engine_config *config, struct engine **started, struct error *error)
{
	struct engine *engine = calloc(1, sizeof(*engine));
	int result;

	if (!engine)
		return error_set(error, ENOMEM, "out of memory");
	engine->config = *config;
	quota_fill_defaults(engine->config.quota);
	TAILQ_INIT(&engine->clients);
	engine->events = event_base_new();
	if (engine->events && log_open(engine) == 0)
		result = start(engine, error);
	else
		result = error_set(error, ENOMEM, "out of memory");
	if (result)
		engine_stop(engine);
	else
		*started = engine;
	return result;
}

static void break_loop(evutil_socket_t fd __rte_unused, short what __rte_unused, void *events)
{
	event_base_loopbreak(events);
}

int engine_run(struct engine *engine, int stop_fd)
{
	if (event_base_once(engine->events, stop_fd, EV_READ, break_loop, engine->events, NULL) < 0)
		return -ENOMEM;
	return event_base_dispatch(engine->events) < 0 ? -EIO : 0;
}

struct worker *engine_worker(const struct engine *engine, unsigned int index)
{
	return index < engine->worker_count ? engine->workers[index] : NULL;
}

void engine_stop(struct engine *engine)
{
	metrics_close(engine);
	telemetry_close(engine);
	while (!TAILQ_EMPTY(&engine->clients))
		client_close(TAILQ_FIRST(&engine->clients));
	cma_stop(engine);
	for (unsigned int i = 0; i < engine->worker_count; i++)
		worker_stop(engine->workers[i]);
	failures_close(engine);
	while (engine->device_count)
		device_close(engine->devices[--engine->device_count]);
	while (engine->worker_count)
		worker_destroy(engine->workers[--engine->worker_count]);
	/* DPDK zeroes what is freed, which is wasted when all its memory is about to go. */
	if (!engine->eal_started)
		pools_destroy(&engine->pools);
	sysfs_remove(engine);
	if (engine->listener)
		listener_close(engine->listener);
	log_close(engine);
	if (engine->events)
		event_base_free(engine->events);
	free(engine);
}
