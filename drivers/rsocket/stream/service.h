/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread that does what can't wait for the program's next call: connecting, accepting, hearing
 * of a peer's end, and keeping alive. It runs each handler with the service's lock, so whoever
 * holds that lock may destroy what a handler uses. That lock comes before any socket's.
 */
#pragma once

#include <rdma/rdma_cma.h>

struct service_source {
	int fd;
	void (*on_readable)(struct service_source *source);
};

/* Gets a copy of an event that has been acknowledged, and so may destroy its id. */
typedef void service_handler(const struct rdma_cm_event *event);

void service_lock(void);
void service_unlock(void);

/* With the lock. Starts the thread if need be. All ids must have the same handler. */
int service_create_id(service_handler *handler, void *context, struct rdma_cm_id **id);

/* Once there has been an id. Only the removal needs the lock. */
int service_add(struct service_source *source);
void service_remove(struct service_source *source);
