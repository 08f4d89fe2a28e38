/* SPDX-License-Identifier: BSD-3-Clause */
/* The daemon's side of rdma_cm: ids, port spaces and events, over each device's connection manager.
 */
#pragma once

#include <jansson.h>

#include "control/client.h"
#include "observe/stats.h"

/* Once the devices are open. Returns 0 or -ENOMEM; cm_service_stop() is due either way. */
int cm_service_start(struct engine *engine, struct error *error);

/* After the clients have closed, and before the workers stop. */
void cm_service_stop(struct engine *engine);

/* ABI_OPEN_CM */
void cm_session_serve_open(struct call *call);

/* Serves one request from the client's socket. Returns false if the client must be closed. */
bool cm_session_read(struct cm_session *session);

/* Ends its ids, and tells their peers. */
void cm_session_close(struct cm_session *session);

/* For the status: adds the listeners, and the numbers of ids and connections, to the daemon's
 * object. */
void cm_status_describe(const struct engine *engine, json_t *status);
void cm_status_add_counters(const struct device *device, struct readings *readings);
