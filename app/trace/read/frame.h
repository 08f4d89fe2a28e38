/* SPDX-License-Identifier: BSD-3-Clause */
/* One packet of a capture, taken apart whatever lies round it. */
#pragma once

#include "trace/read/unwrap.h"
#include "wire/aeth.h"
#include "wire/bytes.h"
#include "wire/ecn.h"
#include "wire/packet.h"

enum trace_kind {
	TRACE_OTHER,
	TRACE_ROCE_V2,	 /* whole; `parsed` is PARSE_OK or PARSE_UNKNOWN_OPCODE */
	TRACE_CUT,	 /* RoCEv2 of which only the start was kept */
	TRACE_ROCE_V1,	 /* of `packet`, only the opcode is filled in */
	TRACE_MALFORMED, /* to UDP port 4791, but no valid packet; `parsed` says why */
};

enum trace_icrc {
	TRACE_ICRC_UNCHECKED,
	TRACE_ICRC_GOOD,
	TRACE_ICRC_BAD,
};

enum sighting {
	SIGHTING_FIRST,
	SIGHTING_LATE, /* the first, but at a capture point that is behind the others */
	SIGHTING_COPY,
	SIGHTING_MARKED_COPY, /* which has gained a CE mark on its way */
};

struct trace_frame {
	uint64_t number; /* from 1, as Wireshark counts */
	uint64_t time_ns;
	uint64_t link_bps; /* 0 if the file does not say */
	bool is_snapped;   /* the snap length cut it */
	bool is_further;   /* after the first packet of a train or an sFlow datagram */
	bool is_of_train;
	struct envelope envelope;

	enum trace_kind kind;
	enum parse_result parsed;
	enum trace_icrc icrc;
	/*
	 * True if `packet` has the headers that it takes to follow it. In a cut frame the lengths
	 * are those on the wire, and the bytes that were not captured read as zeros.
	 */
	bool has_headers;
	uint32_t payload_kept;
	uint16_t udp_port; /* the source's */
	uint16_t ip_id;	   /* 0 for IPv6 */
	uint8_t hop_limit;
	struct packet packet;

	/* Left for copies_add() */
	enum sighting sighting;
	uint64_t follows; /* the frame after which a late one belongs */
};

/* Starts as zeros. */
struct frame_decoder {
	uint32_t cut_len; /* to which a switch cut the latest frame that it cut */
	uint8_t scratch[IPV6_LEN + UINT16_MAX];
};

/* Timestamps in a capture can run backwards. */
static inline uint64_t elapsed_ns(uint64_t from, uint64_t to)
{
	return to > from ? to - from : 0;
}

static inline bool is_sampled(const struct trace_frame *frame)
{
	return frame->envelope.sampling > 1;
}

static inline bool has_ce_mark(const struct trace_frame *frame)
{
	return (frame->packet.traffic_class & ECN_MASK) == ECN_CONGESTED;
}

/* 0 for NULL. */
static inline uint64_t mac_number(const uint8_t *mac)
{
	return mac ? (uint64_t)get_be16(mac) << 32 | get_be32(mac + 2) : 0;
}

/* The syndrome of a NAK of any kind, or 0. */
static inline uint8_t nak_in(const struct packet *packet)
{
	const uint8_t syndrome = packet->headers.syndrome;

	return (packet->traits & HAS_AETH) && aeth_kind(syndrome) != AETH_ACK ? syndrome : 0;
}

/* Fills in all that follows `envelope`. The packet of a cut frame points into the decoder. */
void trace_frame_decode(struct trace_frame *frame, struct frame_decoder *decoder);
