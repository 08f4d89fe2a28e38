/* SPDX-License-Identifier: BSD-3-Clause */
/* Device memory. A NIC in software has none but the host's, so it is part of the program's heap. */
#pragma once

#include "client/region.h"

struct client_dm {
	struct ibv_dm verbs;
	uint8_t *bytes;
	size_t length;
	_Atomic uint32_t users;
};

static inline struct client_dm *client_dm_of(struct ibv_dm *verbs)
{
	return (struct client_dm *)verbs;
}

/* Fails with -ENOMEM once the context has CLIENT_DM_BYTES. */
int client_dm_create(struct client_context *context, size_t length, uint32_t log_alignment,
		     struct client_dm **dm);

/* Fails with -EBUSY while it has a region. */
int client_dm_destroy(struct client_dm *dm);

/* For a copy. As on a NIC, both numbers must be multiples of 4. */
int client_dm_locate(const struct client_dm *dm, uint64_t offset, size_t length, void **bytes);

/* The region starts at address 0, so `access` must have IBV_ACCESS_ZERO_BASED. */
int client_dm_register(struct client_dm *dm, struct client_pd *pd, uint64_t offset, size_t length,
		       unsigned int access, struct client_mr **mr);
