/* SPDX-License-Identifier: BSD-3-Clause */
/* `tcpdump -i any` shows a packet on each bridge, bond or VLAN interface that it crosses. */
#pragma once

#include "trace/read/frame.h"

#define COPY_SET_BITS 12
#define COPY_WAYS 4

/* The latest packets. A burst of a thousand may pass between two sightings. Starts as zeros. */
struct copy_filter {
	struct recent_packet {
		uint64_t identity;
		uint64_t time_ns;
		uint32_t capture_point;
	} sets[1 << COPY_SET_BITS][COPY_WAYS]; /* each with its newest first */
};

/* True if another interface has just shown this packet. The frame must have headers. */
bool copy_filter_catches(struct copy_filter *filter, const struct trace_frame *frame);
