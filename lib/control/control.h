/* SPDX-License-Identifier: BSD-3-Clause */
/* The configuration and the state of the control thread, which owns all of it. */
#pragma once

#include <sys/queue.h>
#include <sys/types.h>

#include "abi/limits.h"
#include "base/log.h"
#include "net/port.h"
#include "transport/core/pools.h"

#define EAL_ARGUMENTS_MAX 128

struct abi_refusal;
struct abi_run;
struct client;
struct device;
struct dp_qp;
struct qp;

enum engine_mode {
	ENGINE_DAEMON,
	ENGINE_IN_PROCESS,  /* inside a program that is its client */
	ENGINE_IN_DPDK_APP, /* the same, but the program has started DPDK and runs the workers */
};

struct device_config {
	const char *name;
	const char *impairment;	 /* or NULL */
	struct port_config port; /* but for `queues` and `busy_poll`, which the engine sets */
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
	char *eal_arguments[EAL_ARGUMENTS_MAX];
	unsigned int eal_argument_count;
	log_sink *log;		     /* called on the control thread; may be NULL */
	enum log_level log_level;    /* the least severe that is logged */
	const char *metrics_address; /* or NULL; see metrics_check_address() */
	bool telemetry;		     /* whether to register with DPDK's telemetry */
	struct abi_run *run;	     /* of all clients, for an engine inside a program; or NULL */
};

/*
 * Work that calls workers. Jobs run one at a time and outside the event loop's callbacks, so that
 * the loop can go on serving the status while one waits for a worker that is stuck.
 */
struct job {
	STAILQ_ENTRY(job) link;
	bool queued;
	void (*run)(struct job *job);
};

struct control {
	struct engine_config config;
	struct event_base *events;
	struct log log;
	uint32_t last_handle; /* One count serves all clients, so that another's handle is unknown.
			       */
	unsigned int node_count;
	struct node_pools {
		int node; /* or SOCKET_ID_ANY */
		unsigned int descriptors;
		struct pools pools;
	} nodes[LIMIT_DEVICES]; /* for the devices on each NUMA node */
	unsigned int worker_count;
	struct worker *workers[LIMIT_WORKERS];
	unsigned int device_count;
	struct device *devices[LIMIT_DEVICES];
	unsigned int client_count;
	TAILQ_HEAD(, client) clients;
	STAILQ_HEAD(, job) jobs;
	bool running;
	bool stopping;
	bool in_job;

	/* The layers above set these. */
	struct cma *cma;
	struct failures *failures;
	LIST_HEAD(, run) runs;
	void (*on_refusal)(struct client *client, const struct abi_refusal *refusal);
	void (*on_first_traffic)(const struct dp_qp *dqp); /* runs on a worker */
	struct sysfs *sysfs;
	void (*on_qp_failure)(const struct qp *qp, const char *why); /* runs on a worker */
	void (*on_qp_stall)(const struct qp *qp, const char *why);   /* likewise */
	void (*on_port_change)(const struct device *device);	     /* may be NULL */
};

/* Runs the event loop and the jobs until the descriptor is readable. Returns 0 or -errno. */
int control_run(struct control *control, int stop_fd);

/* Queues the job, unless it is queued already. Outside control_run(), runs it at once. */
void control_defer(struct control *control, struct job *job);

/* Every worker's `while_late`: inside a job, runs the event loop for a moment. */
void control_serve_meanwhile(void *control);

/* Returns once every worker has ended the round that it was in. */
void control_quiesce(struct control *control);

/* The pools, yet to be made, for a port with these abilities. */
struct pools *control_claim_pools(struct control *control, const struct port_abilities *abilities);

unsigned int control_buffers_in_use(const struct control *control);
