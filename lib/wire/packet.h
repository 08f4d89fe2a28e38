/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsing and building RoCEv2 frames. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/address.h"
#include "wire/layout.h"
#include "wire/opcode.h"
#include "wire/psn.h"

/* The BTH and its extensions, in host order. Only the fields that the opcode has mean anything. */
struct headers {
	uint8_t opcode;
	bool solicited;
	bool ack_request;
	bool becn;
	uint16_t pkey;
	uint8_t syndrome; /* AETH */
	uint32_t dest_qpn;
	uint32_t psn;
	uint32_t msn;	    /* AETH */
	uint32_t immediate; /* or the key in an IETH, or the FETH */
	uint32_t qkey;	    /* DETH */
	union {
		uint32_t src_qpn; /* DETH */
		uint32_t srqn;	  /* XRCETH */
	};
	uint32_t rkey;	  /* RETH, AtomicETH */
	uint32_t length;  /* RETH */
	uint64_t va;	  /* RETH, AtomicETH */
	uint64_t operand; /* AtomicETH: to swap or add. AtomicAckETH: the original value */
	uint64_t compare; /* AtomicETH */
};

#define GSI_OPCODE (SERVICE_UD | OP_SEND_ONLY)

/* Of a management datagram, from QP 1 to QP 1. */
static inline struct headers gsi_headers(uint32_t count)
{
	return (struct headers){
		.opcode = GSI_OPCODE,
		.pkey = DEFAULT_PKEY,
		.dest_qpn = GSI_QPN,
		.psn = count & PSN_MASK,
		.qkey = GSI_QKEY,
		.src_qpn = GSI_QPN,
	};
}

/* A parsed frame. Its pointers lead into the frame. */
struct packet {
	struct headers headers;
	struct ip_addr src;
	struct ip_addr dst;
	const uint8_t *ip;
	const uint8_t *bth;
	const uint8_t *payload;
	uint32_t ip_len;      /* from the IP header to the end of the ICRC */
	uint32_t payload_len; /* without pad */
	uint32_t traits;      /* enum opcode_trait */
	uint16_t vlan_tci;    /* 0 with no tag */
	uint8_t pad;
	uint8_t traffic_class;
	bool icrc_verified; /* by the port; parsing leaves this alone */
};

enum parse_result {
	PARSE_OK,
	PARSE_NOT_ROCE,	 /* anything but UDP to port 4791 */
	PARSE_TRUNCATED, /* shorter than its headers say */
	PARSE_BAD_IP,	 /* options, a fragment, or lengths that disagree */
	PARSE_BAD_IP_CHECKSUM,
	PARSE_BAD_VERSION,
	/* With these two the addresses and the BTH are valid, and the ICRC can be checked. */
	PARSE_UNKNOWN_OPCODE,
	PARSE_BAD_LENGTH, /* the length does not suit the opcode */
};

/*
 * Parses an Ethernet frame with at most one VLAN tag. Bytes after the IP packet are ignored, and
 * the ICRC is left to icrc_is_valid(). `trust_checksum` says that the port checked the IPv4 header.
 */
enum parse_result packet_parse(struct packet *packet, const uint8_t *frame, size_t len,
			       bool trust_checksum);

/* The same, from the IP header on. Leaves `vlan_tci` alone. */
enum parse_result packet_parse_ip(struct packet *packet, const uint8_t *ip, size_t len,
				  bool trust_checksum);

/* Where packets go and how they are marked. */
struct route {
	struct ip_addr src;
	struct ip_addr dst;
	uint8_t src_mac[MAC_LEN];
	uint8_t dst_mac[MAC_LEN];
	uint16_t vlan_tci; /* 0 for no tag */
	uint16_t src_port;
	uint32_t flow_label;
	uint8_t traffic_class;
	uint8_t hop_limit;
	bool offload_checksum; /* the port fills in the IPv4 header checksum */
};

/* A route as ready-made Ethernet, IP and UDP headers. */
struct underlay {
	uint8_t bytes[UNDERLAY_MAX];
	uint8_t len;
	uint8_t ip_offset;
	bool ipv6;
	bool needs_checksum;
	uint32_t checksum_base; /* the IPv4 header's sum without its length */
};

void underlay_init(struct underlay *underlay, const struct route *route);
void underlay_set_traffic_class(struct underlay *underlay, uint8_t traffic_class);

/* Sets the lengths, the IP ID and the IP checksum in a frame that has these outer headers. */
void underlay_update(uint8_t *frame, const struct underlay *underlay, uint16_t udp_len,
		     uint16_t ip_id);

/* For frames that we built. Reads all but the MACs and the flow label; returns the BTH's offset. */
size_t underlay_read(const uint8_t *frame, struct route *route);

/* Whether two such frames have the same VLAN, addresses, traffic class and hop limit. */
bool underlay_same_route(const uint8_t *a, const uint8_t *b);

/* Linux's UDP source port: from the flow label or, when that is zero, from the two QP numbers. */
uint16_t udp_source_port(uint32_t flow_label, uint32_t local_qpn, uint32_t remote_qpn);

static inline uint32_t payload_pad(uint32_t payload_len)
{
	return -payload_len & 3;
}

/* Writes every header for a payload of this length into HEADERS_MAX bytes. Returns their length. */
size_t packet_build_headers(uint8_t *frame, const struct underlay *underlay,
			    const struct headers *headers, uint32_t payload_len);

/* Writes a whole frame, whose ICRC is that of the copied payload. Returns the frame's length. */
size_t packet_build(uint8_t *frame, const struct underlay *underlay, const struct headers *headers,
		    const void *payload, uint32_t payload_len);

/*
 * Writes a frame round a datagram that came through a socket. Sets `*icrc_delta` to its ICRC XOR
 * the one that it should have, or returns false if it is too short to have one.
 */
bool packet_rebuild(uint8_t *frame, const struct underlay *underlay, uint16_t ip_id,
		    const uint8_t *datagram, uint32_t len, uint32_t *icrc_delta);
