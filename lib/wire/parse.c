/* SPDX-License-Identifier: BSD-3-Clause */
#include <net/ethernet.h>
#include <netinet/ip.h>

#include "wire/bytes.h"
#include "wire/ipv4_sum.h"
#include "wire/packet.h"

static bool is_roce_udp(const uint8_t *ip, size_t len, size_t udp_offset)
{
	return len >= udp_offset + UDP_LEN && get_be16(ip + udp_offset + 2) == ROCE_UDP_PORT;
}

static enum parse_result parse_ipv4(struct packet *packet, const uint8_t *ip, size_t len,
				    bool trust_checksum)
{
	const size_t header_len = (size_t)(ip[0] & 0x0f) * 4;
	const uint16_t fragment = get_be16(ip + 6);

	if (ip[9] != IPPROTO_UDP || (fragment & IP_OFFMASK) || !is_roce_udp(ip, len, header_len))
		return PARSE_NOT_ROCE;
	if (header_len != IPV4_LEN || (fragment & IP_MF))
		return PARSE_BAD_IP;
	if (!trust_checksum && ipv4_checksum(ipv4_header_sum(ip)) != 0)
		return PARSE_BAD_IP_CHECKSUM;

	packet->traffic_class = ip[1];
	packet->ip_len = get_be16(ip + 2);
	packet->src = ip_from_v4(ip + 12);
	packet->dst = ip_from_v4(ip + 16);
	packet->bth = ip + IPV4_LEN + UDP_LEN;
	return PARSE_OK;
}

static enum parse_result parse_ipv6(struct packet *packet, const uint8_t *ip, size_t len)
{
	if (ip[6] != IPPROTO_UDP || !is_roce_udp(ip, len, IPV6_LEN))
		return PARSE_NOT_ROCE;

	packet->traffic_class = (uint8_t)(get_be16(ip) >> 4);
	packet->ip_len = IPV6_LEN + get_be16(ip + 4);
	packet->src = ip_from_gid(ip + 8);
	packet->dst = ip_from_gid(ip + 24);
	packet->bth = ip + IPV6_LEN + UDP_LEN;
	/* Such an address would pass for the IPv4 peer that it names. */
	return ip_is_v4(&packet->src) || ip_is_v4(&packet->dst) ? PARSE_BAD_IP : PARSE_OK;
}

static void parse_bth(struct packet *packet)
{
	const uint8_t *bth = packet->bth;
	struct headers *headers = &packet->headers;

	headers->opcode = bth[0];
	headers->solicited = bth[1] & BTH_SOLICITED;
	headers->pkey = get_be16(bth + 2);
	headers->becn = bth[4] & BTH_BECN;
	headers->dest_qpn = get_be32(bth + 4) & QPN_MASK;
	headers->ack_request = bth[8] & BTH_ACK_REQUEST;
	headers->psn = get_be32(bth + 8) & PSN_MASK;
	packet->pad = (bth[1] >> BTH_PAD_SHIFT) & 3;
	packet->traits = opcode_traits(bth[0]);
}

static const uint8_t *parse_leading(struct headers *headers, uint32_t traits, const uint8_t *at)
{
	if (traits & HAS_DETH) {
		headers->qkey = get_be32(at);
		headers->src_qpn = get_be32(at + 4) & QPN_MASK;
		at += DETH_LEN;
	}
	if (traits & HAS_XRCETH) {
		headers->srqn = get_be32(at) & SRQN_MASK;
		at += XRCETH_LEN;
	}
	if (traits & HAS_FETH) {
		headers->immediate = get_be32(at);
		at += FETH_LEN;
	}
	return at;
}

static void parse_extensions(struct headers *headers, uint32_t traits, const uint8_t *at)
{
	if (traits & HAS_LEADING_HEADER)
		at = parse_leading(headers, traits, at);
	headers->length = 0; /* GCC 14 tests it before the traits, and valgrind objects. */
	if (traits & (HAS_RETH | HAS_ATOMIC_ETH)) {
		headers->va = get_be64(at);
		headers->rkey = get_be32(at + 8);
	}
	if (traits & HAS_RETH) {
		headers->length = get_be32(at + 12);
		at += RETH_LEN;
	}
	if (traits & HAS_ATOMIC_ETH) {
		headers->operand = get_be64(at + 12);
		headers->compare = get_be64(at + 20);
	}
	if (traits & HAS_AETH) {
		headers->syndrome = at[0];
		headers->msn = get_be32(at) & MSN_MASK;
		at += AETH_LEN;
	}
	if (traits & HAS_ATOMIC_ACK_ETH)
		headers->operand = get_be64(at);
	if (traits & (HAS_IMMEDIATE | HAS_IETH))
		headers->immediate = get_be32(at);
}

/* `len` runs from the BTH up to the ICRC. */
static enum parse_result parse_transport(struct packet *packet, uint32_t len)
{
	const struct opcode_info *info = &opcode_table[packet->bth[0]];

	parse_bth(packet);
	if (packet->bth[1] & BTH_VERSION_MASK)
		return PARSE_BAD_VERSION;
	if (!info->name)
		return PARSE_UNKNOWN_OPCODE;
	if (len % 4 != 0 || len < (uint32_t)info->header_len + packet->pad)
		return PARSE_BAD_LENGTH;
	if (!(info->traits & HAS_PAYLOAD) && len != info->header_len)
		return PARSE_BAD_LENGTH;

	parse_extensions(&packet->headers, info->traits, packet->bth + BTH_LEN);
	packet->payload = packet->bth + info->header_len;
	packet->payload_len = len - info->header_len - packet->pad;
	return PARSE_OK;
}

enum parse_result packet_parse_ip(struct packet *packet, const uint8_t *ip, size_t len,
				  bool trust_checksum)
{
	enum parse_result result = PARSE_NOT_ROCE;
	uint32_t bth_offset;

	if (len < IPV4_LEN)
		return PARSE_NOT_ROCE;
	if (ip[0] >> 4 == 4)
		result = parse_ipv4(packet, ip, len, trust_checksum);
	else if (ip[0] >> 4 == 6)
		result = parse_ipv6(packet, ip, len);
	if (result != PARSE_OK)
		return result;

	packet->ip = ip;
	bth_offset = (uint32_t)(packet->bth - ip);
	if (packet->ip_len > len || packet->ip_len < bth_offset + BTH_LEN + ICRC_LEN)
		return PARSE_TRUNCATED;
	if (get_be16(packet->bth - 4) != packet->ip_len - bth_offset + UDP_LEN)
		return PARSE_BAD_IP;
	return parse_transport(packet, packet->ip_len - bth_offset - ICRC_LEN);
}

enum parse_result packet_parse(struct packet *packet, const uint8_t *frame, size_t len,
			       bool trust_checksum)
{
	size_t ip_offset = ETHERNET_LEN;
	uint16_t type;

	if (len < ETHERNET_LEN + IPV4_LEN)
		return PARSE_NOT_ROCE;

	packet->vlan_tci = 0;
	if (get_be16(frame + 12) == ETHERTYPE_VLAN) {
		packet->vlan_tci = get_be16(frame + 14);
		ip_offset += VLAN_TAG_LEN;
	}
	type = get_be16(frame + ip_offset - 2);
	if (type != (frame[ip_offset] >> 4 == 4 ? ETHERTYPE_IP : ETHERTYPE_IPV6))
		return PARSE_NOT_ROCE;
	return packet_parse_ip(packet, frame + ip_offset, len - ip_offset, trust_checksum);
}

static size_t ip_offset_of(const uint8_t *frame)
{
	return ETHERNET_LEN + (get_be16(frame + 12) == ETHERTYPE_VLAN ? VLAN_TAG_LEN : 0);
}

size_t underlay_read(const uint8_t *frame, struct route *route)
{
	const size_t ip_offset = ip_offset_of(frame);
	const uint8_t *ip = frame + ip_offset;
	const bool ipv4 = ip[0] >> 4 == 4;
	const size_t udp_offset = ip_offset + (ipv4 ? IPV4_LEN : IPV6_LEN);

	*route = (struct route){
		.src = ipv4 ? ip_from_v4(ip + 12) : ip_from_gid(ip + 8),
		.dst = ipv4 ? ip_from_v4(ip + 16) : ip_from_gid(ip + 24),
		.vlan_tci = ip_offset > ETHERNET_LEN ? get_be16(frame + ETHERNET_LEN) : 0,
		.src_port = get_be16(frame + udp_offset),
		.traffic_class = ipv4 ? ip[1] : (uint8_t)(get_be16(ip) >> 4),
		.hop_limit = ip[ipv4 ? 8 : 7],
	};
	return udp_offset + UDP_LEN;
}

bool underlay_same_route(const uint8_t *a, const uint8_t *b)
{
	const size_t ip = ip_offset_of(a);

	if (get_be32(a + 12) != get_be32(b + 12) || get_be16(a + ip) != get_be16(b + ip))
		return false;
	if (a[ip] >> 4 == 4)
		return a[ip + 8] == b[ip + 8] && memcmp(a + ip + 12, b + ip + 12, 8) == 0;
	return memcmp(a + ip + 7, b + ip + 7, 1 + 2 * sizeof(struct ip_addr)) == 0;
}
