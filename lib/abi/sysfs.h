/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Programs look for an RDMA device's files under /sys/class and /dev. The daemon keeps such files
 * in a folder beside its socket: /sys/class/infiniband is SOCKET.sysfs/sys/class/infiniband.
 */
#pragma once

#define ABI_SYSFS_SUFFIX ".sysfs"

#define ABI_SYSFS_DEVICES "/sys/class/infiniband"
#define ABI_SYSFS_VERBS "/sys/class/infiniband_verbs"
#define ABI_SYSFS_NODES "/dev/infiniband"

/* A device's name in the last two, from its index in the daemon's list. */
#define ABI_SYSFS_NODE_FORMAT "uverbs%d"
