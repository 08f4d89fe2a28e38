/* SPDX-License-Identifier: BSD-3-Clause */
#include <net/ethernet.h>
#include <netinet/in.h>

#include "crc/crc32.h"
#include "wire/bytes.h"
#include "wire/ecn.h"
#include "wire/icrc.h"
#include "wire/ipv4_sum.h"
#include "wire/packet.h"

/* Up to this length, one sum over headers and payload is faster than two in a row. */
#define SHORT_PAYLOAD 256U

/* The ID stays zero, as RFC 6864 allows for a datagram that is never fragmented. */
static size_t put_ipv4(uint8_t *ip, const struct route *route)
{
	ip[0] = 0x45;
	ip[1] = route->traffic_class;
	put_be16(ip + 6, IPV4_DONT_FRAGMENT);
	ip[8] = route->hop_limit;
	ip[9] = IPPROTO_UDP;
	memcpy(ip + 12, &route->src.bytes[12], 4);
	memcpy(ip + 16, &route->dst.bytes[12], 4);
	return IPV4_LEN;
}

static size_t put_ipv6(uint8_t *ip, const struct route *route)
{
	put_be32(ip, 6U << 28 | (uint32_t)route->traffic_class << 20 |
			     (route->flow_label & FLOW_LABEL_MASK));
	ip[6] = IPPROTO_UDP;
	ip[7] = route->hop_limit;
	memcpy(ip + 8, &route->src, sizeof(route->src));
	memcpy(ip + 24, &route->dst, sizeof(route->dst));
	return IPV6_LEN;
}

void underlay_init(struct underlay *underlay, const struct route *route)
{
	const bool ipv6 = !ip_is_v4(&route->dst);
	uint8_t *ip = underlay->bytes + ETHERNET_LEN;
	uint8_t *udp;

	*underlay = (struct underlay){.ipv6 = ipv6};
	memcpy(underlay->bytes, route->dst_mac, MAC_LEN);
	memcpy(underlay->bytes + MAC_LEN, route->src_mac, MAC_LEN);
	if (route->vlan_tci) {
		put_be16(ip - 2, ETHERTYPE_VLAN);
		put_be16(ip, route->vlan_tci);
		ip += VLAN_TAG_LEN;
	}
	put_be16(ip - 2, ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP);

	udp = ip + (ipv6 ? put_ipv6(ip, route) : put_ipv4(ip, route));
	put_be16(udp, route->src_port);
	put_be16(udp + 2, ROCE_UDP_PORT);

	underlay->ip_offset = (uint8_t)(ip - underlay->bytes);
	underlay->len = (uint8_t)(udp + UDP_LEN - underlay->bytes);
	underlay->needs_checksum = !ipv6 && !route->offload_checksum;
	underlay->checksum_base = ipv4_header_sum(ip);
}

void underlay_set_traffic_class(struct underlay *underlay, uint8_t traffic_class)
{
	uint8_t *ip = underlay->bytes + underlay->ip_offset;

	ip_set_traffic_class(ip, traffic_class);
	if (!underlay->ipv6)
		put_be16(ip + 10, 0);
	underlay->checksum_base = ipv4_header_sum(ip);
}

uint16_t udp_source_port(uint32_t flow_label, uint32_t local_qpn, uint32_t remote_qpn)
{
	if (!flow_label) {
		uint64_t product = (uint64_t)local_qpn * remote_qpn;

		product ^= product >> 20;
		product ^= product >> 40;
		flow_label = (uint32_t)product;
	}
	flow_label &= FLOW_LABEL_MASK;
	return (uint16_t)(0xc000 | ((flow_label & 0x3fff) ^ (flow_label >> 14)));
}

inline void underlay_update(uint8_t *frame, const struct underlay *underlay, uint16_t udp_len,
			    uint16_t ip_id)
{
	uint8_t *ip = frame + underlay->ip_offset;
	const uint16_t ipv4_len = IPV4_LEN + udp_len;

	put_be16(frame + underlay->len - 4, udp_len);
	if (underlay->ipv6)
		put_be16(ip + 4, udp_len);
	else
		put_be32(ip + 2, (uint32_t)ipv4_len << 16 | ip_id);
	if (underlay->needs_checksum)
		put_be16(ip + 10, ipv4_checksum(underlay->checksum_base + ipv4_len + ip_id));
}

/* Writes UNDERLAY_MAX bytes, and so must come before the BTH is written. */
static inline void underlay_put(uint8_t *frame, const struct underlay *underlay, uint16_t udp_len,
				uint16_t ip_id)
{
	memcpy(frame, underlay->bytes, UNDERLAY_MAX);
	underlay_update(frame, underlay, udp_len, ip_id);
}

/* MigReq is set, as hardware sets it: a QP with no alternate path counts as migrated. */
static void put_bth(uint8_t *bth, const struct headers *headers, uint32_t pad)
{
	bth[0] = headers->opcode;
	bth[1] = (uint8_t)((headers->solicited ? BTH_SOLICITED : 0) |
			   (headers->opcode == OPCODE_CNP ? 0 : BTH_MIGRATED) |
			   pad << BTH_PAD_SHIFT);
	put_be16(bth + 2, headers->pkey);
	put_be32(bth + 4, (headers->becn ? BTH_BECN << 24 : 0) | headers->dest_qpn);
	put_be32(bth + 8, (headers->ack_request ? BTH_ACK_REQUEST << 24 : 0) | headers->psn);
}

static uint8_t *put_leading(uint8_t *at, uint32_t traits, const struct headers *headers)
{
	if (traits & HAS_DETH) {
		put_be32(at, headers->qkey);
		put_be32(at + 4, headers->src_qpn);
		at += DETH_LEN;
	}
	if (traits & HAS_XRCETH) {
		put_be32(at, headers->srqn & SRQN_MASK);
		at += XRCETH_LEN;
	}
	if (traits & HAS_FETH) {
		put_be32(at, headers->immediate);
		at += FETH_LEN;
	}
	return at;
}

static void put_extensions(uint8_t *at, uint32_t traits, const struct headers *headers)
{
	if (traits & HAS_LEADING_HEADER)
		at = put_leading(at, traits, headers);
	if (traits & (HAS_RETH | HAS_ATOMIC_ETH)) {
		put_be64(at, headers->va);
		put_be32(at + 8, headers->rkey);
	}
	if (traits & HAS_RETH) {
		put_be32(at + 12, headers->length);
		at += RETH_LEN;
	}
	if (traits & HAS_ATOMIC_ETH) {
		put_be64(at + 12, headers->operand);
		put_be64(at + 20, headers->compare);
	}
	if (traits & HAS_AETH) {
		put_be32(at, (uint32_t)headers->syndrome << 24 | headers->msn);
		at += AETH_LEN;
	}
	if (traits & HAS_ATOMIC_ACK_ETH)
		put_be64(at, headers->operand);
	if (traits & (HAS_IMMEDIATE | HAS_IETH))
		put_be32(at, headers->immediate);
}

size_t packet_build_headers(uint8_t *frame, const struct underlay *underlay,
			    const struct headers *headers, uint32_t payload_len)
{
	const struct opcode_info *info = &opcode_table[headers->opcode];
	const uint32_t pad = payload_pad(payload_len);
	uint8_t *bth = frame + underlay->len;

	underlay_put(frame, underlay,
		     (uint16_t)(UDP_LEN + info->header_len + payload_len + pad + ICRC_LEN), 0);
	put_bth(bth, headers, pad);
	put_extensions(bth + BTH_LEN, info->traits, headers);
	return (size_t)underlay->len + info->header_len;
}

size_t packet_build(uint8_t *frame, const struct underlay *underlay, const struct headers *headers,
		    const void *payload, uint32_t payload_len)
{
	const size_t at = packet_build_headers(frame, underlay, headers, payload_len);
	const size_t end = at + payload_len;
	const uint8_t *ip = frame + underlay->ip_offset;
	uint32_t crc;

	if (payload_len > SHORT_PAYLOAD) {
		crc = icrc_begin(ip, at - underlay->ip_offset);
		crc = crc32_copy(crc, frame + at, payload, payload_len);
	} else {
		if (payload_len)
			memcpy(frame + at, payload, payload_len);
		crc = icrc_begin(ip, end - underlay->ip_offset);
	}
	return end + icrc_put_trailer(frame + end, crc, payload_len);
}

bool packet_rebuild(uint8_t *frame, const struct underlay *underlay, uint16_t ip_id,
		    const uint8_t *datagram, uint32_t len, uint32_t *icrc_delta)
{
	const uint32_t icrc_at = len - ICRC_LEN;
	uint8_t *bth = frame + underlay->len;
	uint32_t crc, stored;

	underlay_put(frame, underlay, (uint16_t)(UDP_LEN + len), ip_id);
	if (len < BTH_LEN + ICRC_LEN) {
		memcpy(bth, datagram, len);
		return false;
	}
	memcpy(bth, datagram, BTH_LEN);
	memcpy(&stored, datagram + icrc_at, ICRC_LEN);
	crc = icrc_begin(frame + underlay->ip_offset,
			 underlay->len - underlay->ip_offset + BTH_LEN);
	crc = crc32_copy(crc, bth + BTH_LEN, datagram + BTH_LEN, icrc_at - BTH_LEN);
	memcpy(bth + icrc_at, &stored, ICRC_LEN);
	*icrc_delta = crc ^ le32toh(stored);
	return true;
}
