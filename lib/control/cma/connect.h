/* SPDX-License-Identifier: BSD-3-Clause */
/* Passes a program's requests to an id's connection in lib/cm, and that one's events back. */
#pragma once

#include "control/cma/id.h"

int cma_cmd_qp_attr(struct cma_request *req);
int cma_cmd_connect(struct cma_request *req);
int cma_cmd_accept(struct cma_request *req);
int cma_cmd_reject(struct cma_request *req);
int cma_cmd_establish(struct cma_request *req);
int cma_cmd_notify(struct cma_request *req);
int cma_cmd_disconnect(struct cma_request *req);

/* Hooks of lib/cm */
void *cma_id_requested(void *arg, struct cm_listener *listener, struct cm_connection *connection,
		       const struct abi_cm_terms *terms);
void cma_id_event(void *owner, const struct cm_event *event);
