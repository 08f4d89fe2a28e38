/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of the daemon's side of rdma_cm, and of each client's session with it. */
#pragma once

#include <errno.h>
#include <stdio.h>

#include "cm/cm.h"
#include "cm/index.h"
#include "control/client.h"

#define CMA_HOP_LIMIT 64

/* One device's connection manager. */
struct cma_device {
	struct cma *cma;
	struct device *device;
	struct cm *cm;
	struct event *timer;
	uint64_t deadline; /* that the timer is set for */
	uint64_t tx_dropped;
};

/* Port spaces span the devices, as a wildcard listener does. */
struct cma {
	struct control *control;
	struct cm_index ports; /* of struct cma_id, by port space and port */
	struct cma_device devices[LIMIT_DEVICES];
};

struct cma_session {
	struct cma *cma;
	struct client *client;
	struct cm_index handles;
	uint32_t last_handle;
	LIST_HEAD(, cma_channel) channels;
	unsigned int channel_count;
	unsigned int id_count;
	unsigned int event_count;
	char reason[ABI_REASON_MAX]; /* why the request at hand is refused */
};

enum cma_handle_space {
	CMA_CHANNEL_HANDLE,
	CMA_ID_HANDLE,
};

/* A request, and the objects that its handle names. Its handler returns 0 or a negative errno. */
struct cma_request {
	struct cma_session *session;
	struct cma_channel *channel;
	struct cma_id *id; /* whose route goes into the reply */
	struct abi_cm_request cmd;
	struct abi_cm_reply reply;
	struct abi_fds reply_fds;
};

static inline const struct port_gid *cma_gid(const struct cma_device *device, unsigned int index)
{
	return &port_state(device->device->port)->gids[index];
}

/* Gives -`error`, and keeps the reason for the log. */
#define cma_refuse(session, error, ...) \
	(snprintf((session)->reason, sizeof((session)->reason), __VA_ARGS__), -(error))

/* Returns the new handle. */
uint32_t cma_handle_add(struct cma_session *session, enum cma_handle_space space,
			struct cm_entry *entry, void *owner);
void *cma_handle_find(const struct cma_session *session, enum cma_handle_space space,
		      uint32_t handle);
