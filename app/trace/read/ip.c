/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/read/ip.h"

#include <netinet/ip.h>

#include "wire/ipv4_sum.h"

/* A length of 0 is that of a packet which the NIC has yet to segment. */
static void limit(struct ip_packet *packet, uint32_t len)
{
	packet->is_cut = len > packet->payload.len;
	if (len)
		span_limit(&packet->payload, len);
}

static bool read_v4(struct ip_packet *packet)
{
	const uint8_t *header = packet->payload.at;
	const uint32_t header_len = (header[0] & 0x0fU) * 4;

	limit(packet, get_be16(header + 2));
	packet->id = get_be16(header + 4);
	packet->offset_field = header + 6;
	packet->offset = (get_be16(header + 6) & IP_OFFMASK) * 8;
	packet->has_more = get_be16(header + 6) & IP_MF;
	packet->hop_limit = header[8];
	packet->protocol = header[9];
	packet->addresses = (struct span){header + 12, 8};
	return header_len >= IPV4_LEN && span_take(&packet->payload, header_len);
}

static bool is_extension(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_DSTOPTS;
}

static bool read_v6(struct ip_packet *packet)
{
	const uint8_t *header = span_take(&packet->payload, IPV6_LEN);

	if (!header)
		return false;
	limit(packet, get_be16(header + 4));
	packet->protocol = header[6];
	packet->hop_limit = header[7];
	packet->addresses = (struct span){header + 8, 32};

	/* What follows the header of a real fragment belongs to the fragment. */
	while (is_extension(packet->protocol) && !packet->offset && !packet->has_more) {
		header = span_take(&packet->payload, 8);
		if (!header)
			return false;
		if (packet->protocol == IPPROTO_FRAGMENT) {
			packet->offset_field = header + 2;
			packet->offset = get_be16(header + 2) & ~7U;
			packet->has_more = header[3] & 1;
			packet->id = get_be32(header + 4);
		} else if (!span_take(&packet->payload, header[1] * 8U)) {
			return false;
		}
		packet->protocol = header[0];
	}
	return true;
}

bool ip_packet_read(struct ip_packet *packet, struct span span)
{
	*packet = (struct ip_packet){.payload = span};
	if (span.len < IPV4_LEN)
		return false;
	if (span.at[0] >> 4 == 4)
		return read_v4(packet);
	return span.at[0] >> 4 == 6 && read_v6(packet);
}

void ip_header_set_len(uint8_t *header, uint32_t len)
{
	if (header[0] >> 4 == 6) {
		put_be16(header + 4, (uint16_t)(len - IPV6_LEN));
		return;
	}
	put_be16(header + 2, (uint16_t)len);
	put_be16(header + 10, 0);
	put_be16(header + 10, ipv4_checksum(ipv4_header_sum(header)));
}
