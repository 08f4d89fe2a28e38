/* SPDX-License-Identifier: BSD-3-Clause */
/* The files that a kernel's RDMA device would have, kept beside the socket for the path shim. */
#pragma once

#include "control/client.h"

/* Writes them, and keeps them up to date. The caller must hold the socket's lock. */
int sysfs_create(struct control *control, struct error *error);
void sysfs_remove(struct control *control);

void sysfs_cmd_refresh(struct request *req);
