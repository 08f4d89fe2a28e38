/* SPDX-License-Identifier: BSD-3-Clause */
/* The syndrome of an acknowledgement: a kind in bits 5 and 6, and a five-bit code. */
#pragma once

#include <stdint.h>

enum aeth_kind {
	AETH_ACK = 0x00,
	AETH_RNR = 0x20,
	AETH_NAK = 0x60,
};

enum aeth_syndrome {
	AETH_ACK_NO_CREDITS = AETH_ACK | 0x1f,
	AETH_NAK_SEQUENCE = AETH_NAK | 0,
	AETH_NAK_INVALID_REQUEST = AETH_NAK | 1,
	AETH_NAK_REMOTE_ACCESS = AETH_NAK | 2,
	AETH_NAK_REMOTE_OPERATION = AETH_NAK | 3,
};

static inline uint8_t aeth_kind(uint8_t syndrome)
{
	return syndrome & 0x60;
}

static inline uint8_t aeth_code(uint8_t syndrome)
{
	return syndrome & 0x1f;
}

/* From code 2 on, both of the AETH's scales double every two codes: 2, 3, 4, 6, 8, 12. */
static inline uint32_t aeth_scale(unsigned int code)
{
	return code < 2 ? code : (2U + (code & 1)) << (code / 2 - 1);
}

/* How many receive WQEs an ACK advertises. Not for AETH_ACK_NO_CREDITS. */
static inline uint32_t aeth_credits(uint8_t syndrome)
{
	return aeth_scale(aeth_code(syndrome));
}

/* The wait that an RNR NAK asks for. Code 0 stands for 32. */
static inline uint64_t aeth_rnr_delay_ns(uint8_t code)
{
	return 10000ULL * aeth_scale(code ? code : 32);
}
