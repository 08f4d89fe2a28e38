/* SPDX-License-Identifier: BSD-3-Clause */
/* Port spaces: who may bind what, and who listens for a request. The errors are Linux's. */
#pragma once

#include "control/cma/id.h"

int cma_cmd_bind(struct cma_request *req);
int cma_cmd_listen(struct cma_request *req);
int cma_id_bind(struct cma_id *id, struct cma_endpoint own);

/* A hook of lib/cm. `arg` is a struct cma_device. */
struct cm_listener *cma_find_listener(void *arg, const struct cm_target *target,
				      const struct abi_cm_terms *terms);
