/* SPDX-License-Identifier: BSD-3-Clause */
/* What rdma-core has added since version 44, in the manner of drivers/verbs/newer.h. */
#pragma once

#include <rdma/rdma_cma.h>

#define ADDRINFO_FROM_SA 0x10 /* RAI_SA */

int cm_resolve_addrinfo(struct rdma_cm_id *id, const char *node, const char *service,
			const struct rdma_addrinfo *hints) __asm__("rdma_resolve_addrinfo");
int cm_query_addrinfo(struct rdma_cm_id *id,
		      struct rdma_addrinfo **info) __asm__("rdma_query_addrinfo");
int cm_write_cm_event(struct rdma_cm_id *id, int event, int status,
		      uint64_t argument) __asm__("rdma_write_cm_event");
