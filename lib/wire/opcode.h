/* SPDX-License-Identifier: BSD-3-Clause */
/* What each BTH opcode implies. Parsing, building and the transport all consult this one table. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The top three bits of an opcode. */
enum service {
	SERVICE_RC = 0x00,
	SERVICE_UC = 0x20,
	SERVICE_UD = 0x60,
	SERVICE_CNP = 0x80,
	SERVICE_XRC = 0xa0,
};

/* The low five bits. An RC opcode is its operation alone. */
enum operation {
	OP_SEND_FIRST = 0x00,
	OP_SEND_MIDDLE = 0x01,
	OP_SEND_LAST = 0x02,
	OP_SEND_LAST_IMM = 0x03,
	OP_SEND_ONLY = 0x04,
	OP_SEND_ONLY_IMM = 0x05,
	OP_WRITE_FIRST = 0x06,
	OP_WRITE_MIDDLE = 0x07,
	OP_WRITE_LAST = 0x08,
	OP_WRITE_LAST_IMM = 0x09,
	OP_WRITE_ONLY = 0x0a,
	OP_WRITE_ONLY_IMM = 0x0b,
	OP_READ_REQUEST = 0x0c,
	OP_READ_RESPONSE_FIRST = 0x0d,
	OP_READ_RESPONSE_MIDDLE = 0x0e,
	OP_READ_RESPONSE_LAST = 0x0f,
	OP_READ_RESPONSE_ONLY = 0x10,
	OP_ACK = 0x11,
	OP_ATOMIC_ACK = 0x12,
	OP_COMPARE_SWAP = 0x13,
	OP_FETCH_ADD = 0x14,
	OP_SEND_LAST_INVALIDATE = 0x16,
	OP_SEND_ONLY_INVALIDATE = 0x17,
	OP_FLUSH = 0x1c,
	OP_ATOMIC_WRITE = 0x1d,
};

#define OPCODE_CNP (SERVICE_CNP | 0x01)

enum opcode_trait {
	/* Extension headers, in the order in which they follow the BTH. */
	HAS_DETH = 1 << 0,
	HAS_XRCETH = 1 << 1,
	HAS_FETH = 1 << 2,
	HAS_RETH = 1 << 3,
	HAS_ATOMIC_ETH = 1 << 4,
	HAS_AETH = 1 << 5,
	HAS_ATOMIC_ACK_ETH = 1 << 6,
	HAS_IMMEDIATE = 1 << 7,
	HAS_IETH = 1 << 8,
	HAS_PAYLOAD = 1 << 9,

	/* Place in the message: an Only packet has both, a Middle packet neither. */
	IS_FIRST = 1 << 10,
	IS_LAST = 1 << 11,

	IS_SEND = 1 << 12,
	IS_WRITE = 1 << 13,
	IS_READ = 1 << 14,
	IS_ATOMIC = 1 << 15,
	IS_ATOMIC_WRITE = 1 << 16,
	IS_FLUSH = 1 << 17,
	IS_RESPONSE = 1 << 18,
};

/* The headers that the commonest packets lack, so that one test passes over them all. */
#define HAS_LEADING_HEADER (HAS_DETH | HAS_XRCETH | HAS_FETH)

/* Requests that only their own response completes, and not an ACK. */
#define AWAITS_RESPONSE (IS_READ | IS_ATOMIC | IS_ATOMIC_WRITE | IS_FLUSH)

struct opcode_info {
	const char *name;   /* NULL for an opcode that we do not know */
	uint32_t traits;    /* enum opcode_trait */
	uint8_t header_len; /* the BTH and its extension headers */
};

extern const struct opcode_info opcode_table[256];

static inline uint8_t opcode_service(uint8_t opcode)
{
	return opcode & 0xe0;
}

static inline uint8_t opcode_operation(uint8_t opcode)
{
	return opcode & 0x1f;
}

static inline bool service_is_reliable(uint8_t service)
{
	return service == SERVICE_RC || service == SERVICE_XRC;
}

static inline uint32_t opcode_traits(uint8_t opcode)
{
	return opcode_table[opcode].traits;
}
