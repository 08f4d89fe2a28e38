/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains, memory windows and address handles. */
#pragma once

#include "client/device/context.h"

struct client_pd {
	struct ibv_pd verbs;
	_Atomic uint32_t users;
	struct client_pd *original; /* of an alias, which shares its handle */
};

struct client_ah {
	struct ibv_ah verbs;
	struct abi_address address;
};

static inline struct client_pd *client_pd_of(struct ibv_pd *verbs)
{
	return (struct client_pd *)verbs;
}

static inline struct client_ah *client_ah_of(struct ibv_ah *verbs)
{
	return (struct client_ah *)verbs;
}

int client_pd_create(struct client_context *context, struct client_pd **pd);

/* Makes `alias`, which the caller allocated with malloc(), another name for `original`. */
void client_pd_init_alias(struct client_pd *alias, struct client_pd *original);

/* Fails with -EBUSY while anything is in it. */
int client_pd_destroy(struct client_pd *pd);

int client_mw_create(struct client_pd *pd, enum ibv_mw_type type, struct ibv_mw **mw);
int client_mw_destroy(struct ibv_mw *mw);

/* Waits for the next hop's MAC address. */
int client_ah_create(struct client_pd *pd, const struct ibv_ah_attr *attr, struct client_ah **ah);
int client_ah_destroy(struct client_ah *ah);
