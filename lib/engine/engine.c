/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/engine.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>

#include "control/cma/cma.h"
#include "control/impair.h"
#include "dpdk/eal.h"
#include "engine/server.h"
#include "observe/failures.h"
#include "observe/metrics.h"
#include "observe/refusals.h"
#include "observe/runs.h"
#include "observe/sysfs.h"
#include "observe/telemetry.h"
#include "port/drivers.h"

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
	device->port.busy_poll = config->busy_poll;
	return result ? result : port_check(&device->port, error);
}

static struct eal_config describe_eal(const struct engine_config *config)
{
	struct pool_needs needs = {.workers = workers_wanted(config)};
	struct eal_config eal = {
		.memory = config->device_count * device_memory(needs.workers),
		.arguments = config->eal_arguments,
		.argument_count = config->eal_argument_count,
		.telemetry = config->telemetry,
	};

	for (unsigned int i = 0; i < config->device_count; i++)
		needs.descriptors += port_add_needs(&config->devices[i].port, &eal);
	eal.memory += pools_memory(needs);
	return eal;
}

int engine_check_memory(const struct engine_config *config, struct error *error)
{
	const struct eal_config eal = describe_eal(config);

	return eal_check_memory(&eal, error);
}

static int start_dpdk(struct engine *engine, struct error *error)
{
	const struct engine_config *config = &engine->control.config;
	const struct eal_config eal = describe_eal(config);
	int result;

	if (config->mode == ENGINE_IN_DPDK_APP)
		return 0;
	result = eal_start(&eal, error);
	engine->eal_started = result == 0;
	return result;
}

/* Once the ports have said where they are and what their rings hold. */
static int create_pools(struct control *control, struct error *error)
{
	for (unsigned int i = 0; i < control->node_count; i++) {
		struct node_pools *each = &control->nodes[i];
		const struct pool_needs needs = {control->worker_count, each->descriptors};

		if (pools_create(&each->pools, needs, each->node))
			return error_set(
				error, ENOMEM,
				"DPDK has too little memory for the packet buffers: it needs %zu MiB beside the ports' own",
				pools_memory(needs) >> 20);
	}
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

static int create_workers(struct control *control, struct error *error)
{
	const struct engine_config *config = &control->config;

	while (control->worker_count < workers_wanted(config)) {
		const unsigned int index = control->worker_count;
		const bool pinned = config->cpu_count && config->mode != ENGINE_IN_DPDK_APP;
		const int result = worker_create(index, pinned ? (int)config->cpus[index] : -1,
						 config->busy_poll, &control->workers[index]);

		if (result)
			return error_set(error, -result, "can't make a worker: %s",
					 strerror(-result));
		control->workers[index]->mode = choose_mode(config);
		control->workers[index]->while_late = control_serve_meanwhile;
		control->workers[index]->while_late_arg = control;
		control->worker_count++;
	}
	return 0;
}

static int open_devices(struct control *control, struct error *error)
{
	int result = 0;

	for (unsigned int i = 0; !result && i < control->config.device_count; i++) {
		result = device_open(control, i, &control->devices[i], error);
		control->device_count += !result;
	}
	if (!result)
		result = create_pools(control, error);
	for (unsigned int i = 0; !result && i < control->device_count; i++) {
		const char *impairment = control->config.devices[i].impairment;

		if (impairment)
			result = impair_device(control->devices[i], impairment, error);
	}
	return result;
}

static int start_workers(struct control *control, struct error *error)
{
	for (unsigned int i = 0; i < control->worker_count; i++) {
		const int result = worker_start(control->workers[i]);

		if (result == -EINVAL)
			return error_set(
				error, EINVAL,
				"CPU %u is not available: give --cores only CPUs that this process may run on",
				control->config.cpus[i]);
		if (result)
			return error_set(error, -result, "can't start a worker: %s",
					 strerror(-result));
	}
	return 0;
}

static int start(struct engine *engine, struct error *error)
{
	struct control *control = &engine->control;
	struct engine_config *config = &control->config;
	int result = 0;

	quota_fill_defaults(config->quota);
	TAILQ_INIT(&control->clients);
	control->on_refusal = refusal_log;
	control->events = event_base_new();
	if (!control->events ||
	    log_open(&control->log, control->events, config->log, config->log_level))
		return error_set(error, ENOMEM, "out of memory");
	for (unsigned int i = 0; !result && i < config->device_count; i++)
		result = engine_check_device(config, i, error);
	if (!result)
		result = listener_claim(&engine->listener, control, error);
	if (!result)
		result = failures_open(control, error);
	if (!result)
		result = runs_open(control, error);
	if (!result)
		result = metrics_open(control, &engine->metrics, error);
	if (!result)
		result = start_dpdk(engine, error);
	if (!result)
		result = create_workers(control, error);
	if (!result)
		result = open_devices(control, error);
	if (!result)
		result = start_workers(control, error);
	if (!result)
		result = cma_start(control, error);
	if (!result)
		result = sysfs_create(control, error);
	if (!result)
		result = telemetry_open(control, error);
	if (!result)
		result = listener_open(&engine->listener, error);
	return result;
}

int engine_start(const struct engine_config *config, struct engine **started, struct error *error)
{
	struct engine *engine = calloc(1, sizeof(*engine));
	int result;

	if (!engine)
		return error_set(error, ENOMEM, "out of memory");
	engine->control.config = *config;
	result = start(engine, error);
	if (result)
		engine_stop(engine);
	else
		*started = engine;
	return result;
}

int engine_run(struct engine *engine, int stop_fd)
{
	return control_run(&engine->control, stop_fd);
}

void engine_stop(struct engine *engine)
{
	struct control *control = &engine->control;

	metrics_close(engine->metrics);
	telemetry_close();
	while (!TAILQ_EMPTY(&control->clients))
		server_disconnect(TAILQ_FIRST(&control->clients));
	cma_stop(control);
	for (unsigned int i = 0; i < control->worker_count; i++)
		worker_stop(control->workers[i]);
	failures_close(control);
	runs_close(control);
	while (control->device_count) {
		impair_close(control->devices[--control->device_count]);
		device_close(control->devices[control->device_count]);
	}
	while (control->worker_count)
		worker_destroy(control->workers[--control->worker_count]);
	/* DPDK zeroes what is freed, which is wasted when all its memory is about to go. */
	for (unsigned int i = 0; !engine->eal_started && i < control->node_count; i++)
		pools_destroy(&control->nodes[i].pools);
	sysfs_remove(control);
	listener_close(&engine->listener);
	log_close(&control->log);
	if (control->events)
		event_base_free(control->events);
	free(engine);
}
