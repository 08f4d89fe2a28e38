/* SPDX-License-Identifier: BSD-3-Clause */
/* One verbs device: a port, the tables that its workers read, and a port queue on each worker. */
#pragma once

#include "abi/control.h"
#include "control/channel.h"
#include "control/control.h"
#include "control/quota.h"
#include "datapath/worker.h"
#include "mem/keys.h"
#include "transport/core/counters.h"
#include "transport/core/path.h"

struct impairment;

struct device {
	struct dp_device dp;
	struct key_table keys;
	struct id_table xrc_srqs;     /* made when the first XRC domain is */
	_Atomic uint64_t events_lost; /* because a client left its pipe full */

	/* Only the control thread uses the rest. */
	unsigned int index;
	struct port *port;
	struct pools *pools;
	struct control *control;
	const struct device_config *config;
	struct link link;
	struct job link_job; /* Copies the link to each port queue. */
	struct job migration_job;
	bool link_up;
	bool link_awaited; /* A late link counts as up, since a host program can't wait. */
	struct impairment *impairment; /* NULL until it first has one */
	struct impair_queue *impair_queues[LIMIT_WORKERS];
	bool is_captured;
	unsigned int object_counts[OBJECT_KINDS];
	uint32_t gsi_psn;
	unsigned int group_count; /* The multicast groups that the port has joined. */
	struct usage_list usages;
	LIST_HEAD(, xrcd) xrcds;
	LIST_HEAD(, channel) async_channels; /* of the clients that have it open */
};

int device_check_name(const char *name, struct error *error);

/* How much of DPDK's memory a device takes, beside its port. */
size_t device_memory(unsigned int workers);

/* Only while the workers are not running. */
int device_open(struct control *control, unsigned int index, struct device **device,
		struct error *error);
void device_close(struct device *device);

struct device *device_find(const struct control *control, const char name[ABI_NAME_MAX]);

/* Sums over the workers. */
void device_read_counters(struct device *device, uint64_t counters[COUNTER_COUNT]);

/* Sends a MAD from QP 1. Returns 0, -EADDRNOTAVAIL for a GID that is gone, or -ENOBUFS. */
int device_send_mad(struct device *device, const struct abi_address *address, const uint8_t *mad);

void device_describe(const struct device *device, struct abi_device *description);
enum ibv_mtu device_mtu(const struct device *device);
