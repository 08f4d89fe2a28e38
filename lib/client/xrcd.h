/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC domains. */
#pragma once

#include "client/device/context.h"

struct client_xrcd {
	struct ibv_xrcd verbs;
	uint32_t handle;
	_Atomic uint32_t users;
};

static inline struct client_xrcd *client_xrcd_of(struct ibv_xrcd *verbs)
{
	return (struct client_xrcd *)verbs;
}

/* Opens the domain of the file's inode, as O_CREAT and O_EXCL say. An `fd` of -1 makes a new one.
 */
int client_xrcd_open(struct client_context *context, int fd, int flags, struct client_xrcd **xrcd);

/* Fails with -EBUSY while an SRQ or a QP uses it. */
int client_xrcd_close(struct client_xrcd *xrcd);
