/* SPDX-License-Identifier: BSD-3-Clause */
/* One frame of a capture, taken apart whatever its link type. */
#pragma once

#include "wire/aeth.h"
#include "wire/packet.h"

/* The longest packet that an IPv6 header can announce. */
#define TRACE_SCRATCH_LEN (IPV6_LEN + UINT16_MAX)

enum trace_kind {
	TRACE_OTHER,
	TRACE_ROCE_V2,	 /* whole; `parsed` is PARSE_OK or PARSE_UNKNOWN_OPCODE */
	TRACE_CUT,	 /* RoCEv2 of which the snap length kept only the start */
	TRACE_ROCE_V1,	 /* of `packet`, only the opcode is filled in */
	TRACE_MALFORMED, /* to UDP port 4791, but no valid packet; `parsed` says why */
};

enum trace_icrc {
	TRACE_ICRC_UNCHECKED,
	TRACE_ICRC_GOOD,
	TRACE_ICRC_BAD,
};

struct trace_frame {
	uint64_t number; /* from 1, as Wireshark counts */
	uint64_t time_ns;
	const uint8_t *bytes; /* from the link header on */
	uint32_t captured_len;
	uint32_t wire_len;

	const uint8_t *src_mac; /* NULL where the link type has none */
	const uint8_t *dst_mac;
	/* In a capture of all interfaces, differs between two sightings of one packet. */
	uint32_t capture_point;

	enum trace_kind kind;
	enum parse_result parsed;
	enum trace_icrc icrc;
	/*
	 * True if the addresses and transport headers in `packet` are real. In a cut frame the
	 * lengths are those on the wire, and the bytes that were not captured read as zeros.
	 */
	bool has_headers;
	struct packet packet; /* its `vlan_tci` is the innermost tag */
};

/* Timestamps in a capture can run backwards. */
static inline uint64_t elapsed_ns(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

/* The syndrome of a NAK of any kind, or 0. */
static inline uint8_t nak_in(const struct packet *packet)
{
	const uint8_t syndrome = packet->headers.syndrome;

	return (packet->traits & HAS_AETH) && aeth_kind(syndrome) != AETH_ACK ? syndrome : 0;
}

/* `link_type` is one of libpcap's DLT_ values. */
bool trace_link_is_known(int link_type);

/* Fills in all that follows `wire_len`. The packet of a cut frame points into `scratch`. */
void trace_frame_decode(struct trace_frame *frame, int link_type,
			uint8_t scratch[TRACE_SCRATCH_LEN]);
