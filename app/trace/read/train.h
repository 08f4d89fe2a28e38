/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A host's own capture shows a train as one UDP datagram: before the kernel has segmented it, or
 * after GRO has joined it. Nothing says how long its packets are, but each starts with a BTH and
 * ends with an ICRC, and all but the last have one length.
 */
#pragma once

#include "trace/read/span.h"
#include "wire/packet.h"

/* Starts as zeros, with no packets. */
struct split_train {
	struct span headers; /* IP and UDP */
	struct span rest;    /* as much as was captured */
	uint32_t rest_len;   /* on the wire */
	uint32_t segment_len;
	uint16_t index;
	uint8_t packet[FRAME_MAX];
};

/* `ip` is a datagram to RoCE's port, whose lengths agree. Returns false if it is no train. */
bool train_split(struct split_train *train, struct span ip, uint32_t ip_len);

/* The next packet as it is on the wire, from its IP header on. False after the last. */
bool train_next_packet(struct split_train *train, struct span *ip);
