/* SPDX-License-Identifier: BSD-3-Clause */
/* Where the default daemon keeps the files that a kernel's RDMA device would have. */
#pragma once

#include "abi/sysfs.h"

#define CLIENT_SYSFS_PATH_MAX 512

/* Returns `path`, or for one of those files its real name in `buffer`. Leaves errno alone. */
const char *client_sysfs_path(const char *path, char buffer[CLIENT_SYSFS_PATH_MAX]);
