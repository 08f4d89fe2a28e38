/* SPDX-License-Identifier: BSD-3-Clause */
/* The daemon's side of rdma_cm: ids, port spaces and events, over each device's connection manager.
 */
#pragma once

#include <jansson.h>

#include "control/client.h"
#include "observe/stats.h"

/* Once the devices are open. Returns 0 or -ENOMEM; cm_service_stop() is due either way. */
int cma_start(struct engine *engine, struct error *error);

/* After the clients have closed, and before the workers stop. */
void cma_stop(struct engine *engine);

/* ABI_OPEN_CM */
void cma_cmd_open(struct request *req);

/* Serves one request from the client's socket. Returns false if the client must be closed. */
bool cma_session_read(struct cma_session *session);

/* Ends its ids, and tells their peers. */
void cma_session_close(struct cma_session *session);

/* For the status: adds the listeners, and the numbers of ids and connections, to the daemon's
 * object. */
void cm_status_describe(const struct engine *engine, json_t *status);
void cm_status_add_counters(const struct device *device, struct stats *stats);
