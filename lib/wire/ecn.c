/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/ecn.h"

#include "wire/ipv4_sum.h"

static bool is_ipv4(const uint8_t *ip)
{
	return ip[0] >> 4 == 4;
}

void ip_set_traffic_class(uint8_t *ip, uint8_t traffic_class)
{
	if (is_ipv4(ip)) {
		const uint16_t before = get_be16(ip);

		/* An incremental update (RFC 1624) keeps a wrong checksum wrong. */
		ip[1] = traffic_class;
		put_be16(ip + 10, ipv4_checksum((uint16_t)~get_be16(ip + 10) + (uint16_t)~before +
						get_be16(ip)));
	} else {
		put_be16(ip, (uint16_t)((get_be16(ip) & 0xf00f) | traffic_class << 4));
	}
}

bool ecn_mark_congested(uint8_t *ip)
{
	const uint8_t traffic_class = is_ipv4(ip) ? ip[1] : (uint8_t)(get_be16(ip) >> 4);

	if (!(traffic_class & ECN_MASK))
		return false;
	ip_set_traffic_class(ip, traffic_class | ECN_CONGESTED);
	return true;
}
