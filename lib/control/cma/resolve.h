/* SPDX-License-Identifier: BSD-3-Clause */
/* Address and route resolution, and the paths to multicast groups. */
#pragma once

#include "control/cma/id.h"

int cma_cmd_resolve_address(struct cma_request *req);
int cma_cmd_resolve_route(struct cma_request *req);
int cma_cmd_join(struct cma_request *req);
int cma_cmd_leave(struct cma_request *req);
