/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Programs look for an RDMA device's files under /sys/class and /dev. The daemon keeps such files
 * in a folder beside its socket: /sys/class/infiniband is SOCKET.sysfs/sys/class/infiniband.
 */
#pragma once

#include <stdint.h>

#define ABI_SYSFS_SUFFIX ".sysfs"

#define ABI_SYSFS_DEVICES "/sys/class/infiniband"
#define ABI_SYSFS_VERBS "/sys/class/infiniband_verbs"
#define ABI_SYSFS_NODES "/dev/infiniband"

/* A device's name in the last two, from its index in the daemon's list. */
#define ABI_SYSFS_NODE_FORMAT "uverbs%d"

/* What the files and ibv_query_port() must agree on. */

#define ABI_PORT_CAPABILITIES (IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS)

struct abi_rate {
	uint32_t mbps;
	uint8_t width, speed; /* the codes of PortInfo (InfiniBand volume 1, 14.2.5.6) */
	const char *text;
};

/* A rate is a number of lanes and a lane's speed. This picks the first that is fast enough. */
static inline const struct abi_rate *abi_rate_of(uint32_t mbps)
{
	static const struct abi_rate rates[] = {
		{2500, 1, 1, "2.5 Gb/sec (1X SDR)"},	{10000, 1, 4, "10 Gb/sec (1X QDR)"},
		{25000, 1, 32, "25 Gb/sec (1X EDR)"},	{40000, 2, 4, "40 Gb/sec (4X QDR)"},
		{50000, 1, 64, "50 Gb/sec (1X HDR)"},	{100000, 2, 32, "100 Gb/sec (4X EDR)"},
		{200000, 2, 64, "200 Gb/sec (4X HDR)"}, {UINT32_MAX, 4, 64, "400 Gb/sec (8X HDR)"},
	};
	const struct abi_rate *rate = rates;

	while (rate->mbps < mbps)
		rate++;
	return rate;
}
