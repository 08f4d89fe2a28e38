/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The datagram protocol, as rdma-core speaks it (its librdmacm/docs/rsocket).
 *
 * A socket is a UDP socket of the kernel's, and UD QPs. Datagrams go by UDP, with the sender's QP
 * number, until the answer has brought the receiver's. Both headers are in network byte order, and
 * end after the address of the sender's IP version.
 */
#pragma once

#include <netinet/in.h>
#include <stddef.h>

#define UDP_TAG 0x55555555
#define QPN_MASK 0xffffff

/* All that a peer's receive buffers hold, with the header. */
#define UD_MESSAGE_MAX 2048

enum udp_kind {
	UDP_DATA = 0,
	UDP_ANSWER = 7,
};

struct udp_header {
	uint32_t tag;
	uint8_t ip_version;
	uint8_t kind;
	uint8_t length;
	uint8_t reserved;
	uint32_t qpn;
	union {
		struct in_addr v4;
		struct in6_addr v6;
	};
};

struct ud_header {
	uint8_t ip_version;
	uint8_t length;
	in_port_t port;
	union {
		struct in_addr v4;
		struct {
			uint32_t flow_info;
			struct in6_addr v6;
		};
	};
};

#define HEADER_LENGTH(type, ip_version) \
	((ip_version) == 4 ? offsetof(type, v4) + sizeof(struct in_addr) : sizeof(type))
