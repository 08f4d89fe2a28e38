/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/icrc.h"

#include <endian.h>

#include "wire/crc32.h"

/* Ones stand in for InfiniBand's local route header, which RoCE does not have. */
#define LRH_LEN 8
/* Up to this many bytes are summed from a masked copy, which takes a small packet in one call. */
#define MASKED_MAX 128

static uint8_t *mask_ip(uint8_t *ip)
{
	if (ip[0] >> 4 == 4) {
		ip[1] = 0xff;		  /* type of service */
		ip[8] = 0xff;		  /* time to live */
		memset(ip + 10, 0xff, 2); /* header checksum */
		return ip + IPV4_LEN;
	}
	ip[0] |= 0x0f;
	memset(ip + 1, 0xff, 3); /* traffic class and flow label */
	ip[7] = 0xff;		 /* hop limit */
	return ip + IPV6_LEN;
}

uint32_t icrc_begin(const uint8_t *ip, size_t len)
{
	uint8_t masked[LRH_LEN + MASKED_MAX];
	uint8_t *udp;

	memset(masked, 0xff, LRH_LEN);
	memcpy(masked + LRH_LEN, ip, len);
	udp = mask_ip(masked + LRH_LEN);
	memset(udp + 6, 0xff, 2); /* checksum */
	udp[UDP_LEN + 4] = 0xff;  /* FECN, BECN and reserved bits */
	return crc32_update(0, masked, LRH_LEN + len);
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
	const size_t head = len <= MASKED_MAX ? len : (size_t)(packet->bth + BTH_LEN - packet->ip);
	uint32_t crc = icrc_begin(packet->ip, head);
	uint32_t stored;

	if (head < len)
		crc = crc32_update(crc, packet->ip + head, len - head);
	memcpy(&stored, packet->ip + len, ICRC_LEN);
	return crc == le32toh(stored);
}
