/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK runs telemetry commands on its own threads, passes them no context and can't unregister
 * them. So they read a static snapshot, which the control thread renews each second.
 */
#include "observe/telemetry.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <rte_telemetry.h>

#include "control/device.h"
#include "dpdk/compat.h"
#include "observe/stats.h"

static struct {
	unsigned int device_count;
	struct {
		char name[ABI_NAME_MAX];
		struct stats counters;
	} devices[LIMIT_DEVICES];
	unsigned int worker_count;
	struct worker_load workers[LIMIT_WORKERS];
} snapshot;

static struct event *timer;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_snapshot(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	const struct control *control = arg;

	pthread_mutex_lock(&lock);
	snapshot.device_count = control->device_count;
	for (unsigned int i = 0; i < control->device_count; i++) {
		snprintf(snapshot.devices[i].name, ABI_NAME_MAX, "%s",
			 control->devices[i]->config->name);
		stats_read_device(&snapshot.devices[i].counters, control->devices[i]);
	}
	snapshot.worker_count = control->worker_count;
	for (unsigned int i = 0; i < control->worker_count; i++)
		snapshot.workers[i] = stats_read_worker(control->workers[i]);
	pthread_mutex_unlock(&lock);
}

static int list_devices(const char *parameter __rte_unused, struct rte_tel_data *reply)
{
	rte_tel_data_start_array(reply, RTE_TEL_STRING_VAL);
	for (unsigned int i = 0; i < snapshot.device_count; i++)
		rte_tel_data_add_array_string(reply, snapshot.devices[i].name);
	return 0;
}

static int list_counters(const char *device, struct rte_tel_data *reply)
{
	for (unsigned int i = 0; i < snapshot.device_count; i++) {
		const struct stats *counters = &snapshot.devices[i].counters;

		if (device && strcmp(device, snapshot.devices[i].name) != 0)
			continue;
		rte_tel_data_start_dict(reply);
		for (unsigned int k = 0; k < counters->count; k++)
			rte_tel_data_add_dict_uint(reply, counters->list[k].name,
						   counters->list[k].value);
		return 0;
	}
	return -ENODEV;
}

static int list_workers(const char *parameter __rte_unused, struct rte_tel_data *reply)
{
	char name[32];

	rte_tel_data_start_dict(reply);
	for (unsigned int i = 0; i < snapshot.worker_count; i++) {
		snprintf(name, sizeof(name), "worker%u_busy_ns", i);
		rte_tel_data_add_dict_uint(reply, name, snapshot.workers[i].busy_ns);
		snprintf(name, sizeof(name), "worker%u_idle_ns", i);
		rte_tel_data_add_dict_uint(reply, name, snapshot.workers[i].idle_ns);
	}
	return 0;
}

static const struct {
	const char *name;
	int (*handle)(const char *parameter, struct rte_tel_data *reply);
	const char *help;
} commands[] = {
	{"/uroce/counters", list_counters, "Returns counters. Parameters: device name (optional)"},
	{"/uroce/devices", list_devices, "Returns the names of the devices. No parameters"},
	{"/uroce/workers", list_workers, "Returns the workers' busy and idle time. No parameters"},
};

static int handle(const char *command, const char *parameter, struct rte_tel_data *reply)
{
	int result = -EINVAL;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		if (strcmp(command, commands[i].name) == 0)
			result = commands[i].handle(parameter, reply);
	}
	pthread_mutex_unlock(&lock);
	return result;
}

int telemetry_open(struct control *control, struct error *error)
{
	static const struct timeval period = {.tv_sec = 1};
	static size_t registered; /* an application may start one engine after another */

	if (!control->config.telemetry)
		return 0;
	take_snapshot(-1, 0, control);
	while (registered < RTE_DIM(commands) &&
	       rte_telemetry_register_cmd(commands[registered].name, handle,
					  commands[registered].help) == 0)
		registered++;
	timer = event_new(control->events, -1, EV_PERSIST, take_snapshot, control);
	if (registered < RTE_DIM(commands) || !timer || event_add(timer, &period) < 0)
		return error_set(error, ENOMEM, "out of memory for DPDK's telemetry");
	return 0;
}

void telemetry_close(void)
{
	if (timer)
		event_free(timer);
	timer = NULL;
	pthread_mutex_lock(&lock);
	snapshot.device_count = 0;
	snapshot.worker_count = 0;
	pthread_mutex_unlock(&lock);
}
