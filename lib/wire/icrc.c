/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/icrc.h"

#include <endian.h>

#include "crc/crc32.h"

/* The CRC of the eight 0xff bytes that stand in for InfiniBand's local route header. */
#define CRC_OF_LRH 0x2144df1cU

/* The UDP checksum, and the BTH's FECN, BECN and reserved bits. */
#define TRANSPORT_MASK(udp) [(udp) + 6] = 0xff, [(udp) + 7] = 0xff, [(udp) + UDP_LEN + 4] = 0xff

/* Type of service, time to live and header checksum. */
static const struct crc32_mask ipv4_mask = {
	{[1] = 0xff, [8] = 0xff, [10] = 0xff, [11] = 0xff, TRANSPORT_MASK(IPV4_LEN)}};

/* Traffic class, flow label and hop limit. */
static const struct crc32_mask ipv6_mask = {
	{0x0f, 0xff, 0xff, 0xff, [7] = 0xff, TRANSPORT_MASK(IPV6_LEN)}};

uint32_t icrc_begin(const uint8_t *ip, size_t len)
{
	return crc32_masked(CRC_OF_LRH, ip, len, ip[0] >> 4 == 4 ? &ipv4_mask : &ipv6_mask);
}

size_t icrc_put_trailer(uint8_t *trailer, uint32_t crc, uint32_t payload_len)
{
	const uint32_t pad = payload_pad(payload_len);

	if (pad) {
		memset(trailer, 0, ICRC_LEN);
		crc = crc32_update(crc, trailer, pad);
	}
	crc = htole32(crc);
	memcpy(trailer + pad, &crc, ICRC_LEN);
	return pad + ICRC_LEN;
}

bool icrc_is_valid(const struct packet *packet)
{
	const size_t len = packet->ip_len - ICRC_LEN;
	uint32_t stored;

	memcpy(&stored, packet->ip + len, ICRC_LEN);
	return icrc_begin(packet->ip, len) == le32toh(stored);
}
