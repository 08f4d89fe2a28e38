/* SPDX-License-Identifier: BSD-3-Clause */
/* The ones' complement sum behind the IPv4 header checksum. */
#pragma once

#include "wire/bytes.h"
#include "wire/layout.h"

static inline uint32_t ipv4_header_sum(const uint8_t *ip)
{
	uint64_t sum = 0;

	for (size_t at = 0; at < IPV4_LEN; at += 4)
		sum += get_be32(ip + at);
	return (uint32_t)((sum & 0xffff) + (sum >> 16));
}

/* Zero for the sum of an intact header. */
static inline uint16_t ipv4_checksum(uint32_t sum)
{
	sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t) ~(sum + (sum >> 16));
}
