/* SPDX-License-Identifier: BSD-3-Clause */
/* What uroce's librdmacm offers beyond <rdma/rdma_cma.h>. */
#pragma once

#include <rdma/rdma_cma.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Sets how long the peer waits when it finds no receive request posted here. `code` is as for
 * IBV_QP_MIN_RNR_TIMER. A connection starts with 0, which means 655 ms; 1 means 10 microseconds.
 * Call it before rdma_connect() or rdma_accept(). A listener passes it on to the ids that it makes.
 *
 * Returns 0, or -1 with errno EINVAL: for a code above 31, an id that is not RC, or a late call.
 */
int rdma_set_min_rnr_timer(struct rdma_cm_id *id, uint8_t code);

#ifdef __cplusplus
}
#endif
