/* SPDX-License-Identifier: BSD-3-Clause */
/* The whole engine: its devices, its workers, and the control thread that serves clients. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "abi/limits.h"
#include "net/port.h"
#include "base/log.h"

struct engine;
struct worker;

enum engine_mode {
	ENGINE_DAEMON,
	ENGINE_IN_PROCESS,	  /* inside a program that is its client */
	ENGINE_IN_DPDK_APP, /* the same, but the program has started DPDK and runs the workers */
};

struct device_config {
	const char *name;
	const char *impairment;	 /* or NULL */
	struct port_config port; /* but for `queues`, which the engine sets */
};

/* Its strings must last as long as the engine. A number that is 0 stands for its default. */
struct engine_config {
	enum engine_mode mode;
	const char *socket_path;
	unsigned int socket_mode;
	bool has_socket_group;
	gid_t socket_group;
	uint64_t quota[ABI_RESOURCES];
	bool ignores_cnps;
	unsigned int cnp_interval_us;
	unsigned int device_count;
	struct device_config devices[LIMIT_DEVICES];
	unsigned int cpu_count; /* a worker for each; 0 for one worker that is not pinned */
	unsigned int cpus[LIMIT_WORKERS];
	bool busy_poll;
	char *const *eal_arguments;
	unsigned int eal_argument_count;
	/* Called on the control thread. A line starts with its level, as "warning: ", but for info.
	 */
	void (*log)(const char *line);
	enum log_level log_level;    /* the least severe that is logged */
	const char *metrics_address; /* or NULL; see metrics_check_address() */
	bool telemetry;		     /* answer on DPDK's telemetry socket */
};

/* Finds what can be found wrong without starting anything. Returns 0 or a negative errno. */
int engine_check_device(struct engine_config *config, unsigned int index, struct error *error);

/* The same for huge pages, once every device has been checked. */
int engine_check_memory(const struct engine_config *config, struct error *error);

/*
 * Starts DPDK, the ports and the workers, then listens. The caller becomes the control thread.
 * Returns 0 or a negative errno.
 */
int engine_start(const struct engine_config *config, struct engine **engine, struct error *error);

/* Serves clients until `stop_fd` is readable. Returns 0 or a negative errno. */
int engine_run(struct engine *engine, int stop_fd);

struct worker *engine_worker(const struct engine *engine, unsigned int index);

void engine_stop(struct engine *engine);
