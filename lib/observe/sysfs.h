/* SPDX-License-Identifier: BSD-3-Clause */
/* The files that a kernel's RDMA device would have, kept beside the socket for the path shim. */
#pragma once

#include "control/control.h"

/* Writes them for every device, in place of any that an earlier daemon left. Needs the socket's
 * lock. */
int sysfs_create(struct engine *engine, struct error *error);

/* After a change of the port. A reader sees all of the old files or all of the new. */
void sysfs_update(const struct device *device);

void sysfs_remove(struct engine *engine);
