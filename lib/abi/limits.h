/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits that ibv_query_device() reports, and that the engine enforces. */
#pragma once

/* What one process gets of a total, so that it leaves room for the others. */
#define PROCESS_SHARE(total) ((total) / 4)

/* For one device. A process gets its share of each. */
#define LIMIT_PD 262144
#define LIMIT_MR 524288
#define LIMIT_MW 262144
#define LIMIT_CQ 262144
#define LIMIT_QP 262144
#define LIMIT_SRQ 65536
#define LIMIT_XRCD 16384
#define LIMIT_AH 524288
#define LIMIT_CHANNELS 16384
#define LIMIT_SEGMENTS 16384

#define LIMIT_MULTICAST_GROUPS 256
#define LIMIT_MULTICAST_QPS 64 /* in one group */

#define LIMIT_CQE (1 << 22)
#define LIMIT_WR 32768 /* in one send or receive queue */
#define LIMIT_SGE 32
#define LIMIT_INLINE 1024
/* As many as Soft-RoCE: perftest gives a QP its peer's limit without looking at its own. */
#define LIMIT_RD_ATOMIC 128
#define LIMIT_MESSAGE (1U << 31)
#define LIMIT_GIDS 32

/* Limits on what one process may hold of one device, which the daemon can be told to change. */
enum abi_resource {
	ABI_RESOURCE_QPS,
	ABI_RESOURCE_REGIONS,
	ABI_RESOURCE_REGISTERED, /* bytes in its regions, but for those paged on demand */
	ABI_RESOURCE_SHARED,	 /* bytes in its segments */
	ABI_RESOURCES,
};

#define LIMIT_SEGMENT_BYTES (1ULL << 38)

/* For one daemon. */
#define LIMIT_DEVICES 8
#define LIMIT_WORKERS 16
