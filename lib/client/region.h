/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions. After one is destroyed or changed, its old range is never written again. */
#pragma once

#include "client/pd.h"

struct client_mr {
	struct ibv_mr verbs;
	struct abi_region region;
	struct watch *watch;
	_Atomic uint32_t *dm_users; /* of the device memory that it is in, or NULL */
};

struct client_mr_attr {
	struct client_pd *pd;
	void *address; /* NULL, with SIZE_MAX bytes and IBV_ACCESS_ON_DEMAND, for all memory */
	size_t length;
	uint64_t iova; /* the address by which work requests know the first byte */
	unsigned int access;
};

static inline struct client_mr *client_mr_of(struct ibv_mr *verbs)
{
	return (struct client_mr *)verbs;
}

/* Fails with -EFAULT unless the memory is there with the rights that `access` needs. */
int client_mr_create(const struct client_mr_attr *attr, struct client_mr **mr);

/* On failure the region is as it was. */
int client_mr_change(struct client_mr *mr, const struct client_mr_attr *attr);

/* Fails with -EBUSY while a window is bound to it. */
int client_mr_destroy(struct client_mr *mr);

/* ibv_advise_mr(3) for one SGE: checks its range and, with `fault`, faults it in. */
int client_mr_prefetch(struct client_pd *pd, const struct ibv_sge *sge, bool writable, bool fault);
