/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/af_packet/train.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stddef.h>
#include <sys/param.h>

#include "wire/ipv4_sum.h"

static bool is_ipv4(const uint8_t *frame)
{
	return get_be16(&frame[offsetof(struct ether_header, ether_type)]) == ETHERTYPE_IP;
}

bool train_start(struct train *train, const uint8_t *frame, uint32_t len, uint32_t segment_len)
{
	const uint32_t header_len = ETHERNET_LEN + (is_ipv4(frame) ? IPV4_LEN : IPV6_LEN) + UDP_LEN;

	if (len <= header_len || segment_len == 0)
		return false;
	*train = (struct train){frame, len, header_len, segment_len, .offset = header_len};
	return true;
}

/* The ICRC covers the ID, so it must be the one that the sender expected. */
static void finish_ipv4(uint8_t *ip, uint16_t udp_len, uint16_t index)
{
	uint8_t *id = &ip[offsetof(struct iphdr, id)], *check = &ip[offsetof(struct iphdr, check)];

	put_be16(&ip[offsetof(struct iphdr, tot_len)], IPV4_LEN + udp_len);
	put_be16(id, get_be16(id) + index);
	put_be16(check, 0);
	put_be16(check, ipv4_checksum(ipv4_header_sum(ip)));
}

uint32_t train_next(struct train *train, uint8_t *frame)
{
	const uint32_t payload_len = MIN(train->segment_len, train->len - train->offset);
	const uint16_t udp_len = (uint16_t)(UDP_LEN + payload_len);
	uint8_t *ip = &frame[ETHERNET_LEN], *udp = &frame[train->header_len - UDP_LEN];

	memcpy(frame, train->frame, train->header_len);
	memcpy(&frame[train->header_len], &train->frame[train->offset], payload_len);
	if (is_ipv4(frame))
		finish_ipv4(ip, udp_len, train->index);
	else
		put_be16(&ip[offsetof(struct ip6_hdr, ip6_plen)], udp_len);
	put_be16(&udp[offsetof(struct udphdr, len)], udp_len);
	put_be16(&udp[offsetof(struct udphdr, check)], 0);
	train->offset += payload_len;
	train->index++;
	return train->header_len + payload_len;
}
