/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/read/frame.h"

#include <linux/if_ether.h>
#include <pcap/dlt.h>

#include "crc/crc32.h"
#include "wire/bytes.h"
#include "wire/icrc.h"

#define ETH_P_ROCE_V1 0x8915
#define NO_TYPE_FIELD 0xff

static const struct link {
	int type;
	uint8_t header_len;
	uint8_t type_offset;
} links[] = {
	{DLT_EN10MB, ETHERNET_LEN, 12}, {DLT_LINUX_SLL, 16, 14},      {DLT_LINUX_SLL2, 20, 0},
	{DLT_RAW, 0, NO_TYPE_FIELD},	{DLT_IPV4, 0, NO_TYPE_FIELD}, {DLT_IPV6, 0, NO_TYPE_FIELD},
};

static const struct link *find_link(int type)
{
	for (size_t i = 0; i < sizeof(links) / sizeof(links[0]); i++)
		if (links[i].type == type)
			return &links[i];
	return NULL;
}

bool trace_link_is_known(int link_type)
{
	return find_link(link_type) != NULL;
}

/* A cooked header has the sender's address only, and says which way the packet went. */
static void read_link_header(struct trace_frame *frame, int link_type)
{
	const uint8_t *header = frame->bytes;

	if (link_type == DLT_EN10MB) {
		frame->dst_mac = header;
		frame->src_mac = header + MAC_LEN;
	} else if (link_type == DLT_LINUX_SLL) {
		frame->src_mac = get_be16(header + 4) == MAC_LEN ? header + 6 : NULL;
		frame->capture_point = get_be16(header);
	} else if (link_type == DLT_LINUX_SLL2) {
		frame->src_mac = header[11] == MAC_LEN ? header + 12 : NULL;
		frame->capture_point = get_be32(header + 4) << 8 | header[10];
	}
}

static bool is_vlan(uint16_t type)
{
	return type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1;
}

/* Moves `offset` past any tags, and returns the type of what follows them. */
static uint16_t read_tags(struct trace_frame *frame, uint16_t type, uint32_t *offset)
{
	while (is_vlan(type) && *offset + VLAN_TAG_LEN <= frame->captured_len) {
		frame->packet.vlan_tci = get_be16(frame->bytes + *offset);
		frame->capture_point += 1U << 4;
		type = get_be16(frame->bytes + *offset + 2);
		*offset += VLAN_TAG_LEN;
	}
	return type;
}

/* RoCEv1 has InfiniBand's global route header, laid out like IPv6, directly before the BTH. */
static void decode_v1(struct trace_frame *frame, const uint8_t *grh, uint32_t len)
{
	enum {
		ONES = 8,
		HEAD = GRH_LEN + BTH_LEN
	};
	uint8_t masked[ONES + HEAD];
	uint32_t end, crc, stored;

	frame->kind = TRACE_ROCE_V1;
	if (len < HEAD)
		return;
	frame->packet.headers.opcode = grh[GRH_LEN];
	end = GRH_LEN + get_be16(grh + 4);
	if (end > len || end < HEAD + ICRC_LEN)
		return;

	memset(masked, 0xff, ONES + 4);
	masked[ONES] = grh[0] | 0x0f;
	memcpy(masked + ONES + 4, grh + 4, HEAD - 4);
	masked[ONES + 7] = 0xff;	   /* hop limit */
	masked[ONES + GRH_LEN + 4] = 0xff; /* FECN, BECN and reserved bits */
	crc = crc32_update(0, masked, sizeof(masked));
	crc = crc32_update(crc, grh + HEAD, end - ICRC_LEN - HEAD);
	memcpy(&stored, grh + end - ICRC_LEN, ICRC_LEN);
	frame->icrc = crc == le32toh(stored) ? TRACE_ICRC_GOOD : TRACE_ICRC_BAD;
}

static bool has_valid_bth(enum parse_result result)
{
	return result == PARSE_OK || result == PARSE_UNKNOWN_OPCODE;
}

/* Parses a copy that has zeros for what is missing, so that one parser serves both cases. */
static void decode_cut(struct trace_frame *frame, const uint8_t *ip, uint32_t len, uint8_t *scratch)
{
	struct packet *packet = &frame->packet;
	const uint32_t bth_offset = (uint32_t)(packet->bth - ip);
	const uint32_t whole_len = packet->ip_len;

	frame->kind = TRACE_CUT;
	if (len < bth_offset + BTH_LEN)
		return;
	memcpy(scratch, ip, len);
	memset(scratch + len, 0, whole_len - len);
	frame->parsed = packet_parse_ip(packet, scratch, whole_len, true);
	if (has_valid_bth(frame->parsed))
		frame->has_headers =
			len >= bth_offset + opcode_table[packet->headers.opcode].header_len;
	else
		frame->kind = TRACE_MALFORMED;
}

static void decode_ip(struct trace_frame *frame, uint32_t offset, uint8_t *scratch)
{
	const uint8_t *ip = frame->bytes + offset;
	const uint32_t len = frame->captured_len - offset;
	struct packet *packet = &frame->packet;

	/* A capture on the sender sees the IPv4 checksum before the NIC fills it in. */
	frame->parsed = packet_parse_ip(packet, ip, len, true);
	if (frame->parsed == PARSE_NOT_ROCE)
		return;
	if (has_valid_bth(frame->parsed)) {
		frame->kind = TRACE_ROCE_V2;
		frame->has_headers = true;
		frame->icrc = icrc_is_valid(packet) ? TRACE_ICRC_GOOD : TRACE_ICRC_BAD;
	} else if (frame->parsed == PARSE_TRUNCATED && packet->ip_len > len &&
		   offset + packet->ip_len <= frame->wire_len) {
		decode_cut(frame, ip, len, scratch);
	} else {
		frame->kind = TRACE_MALFORMED;
	}
}

void trace_frame_decode(struct trace_frame *frame, int link_type,
			uint8_t scratch[TRACE_SCRATCH_LEN])
{
	const struct link *link = find_link(link_type);
	uint32_t offset = link->header_len;
	uint16_t type = ETH_P_IP;

	memset(&frame->src_mac, 0, sizeof(*frame) - offsetof(struct trace_frame, src_mac));
	frame->parsed = PARSE_NOT_ROCE;
	if (frame->captured_len < offset)
		return;

	read_link_header(frame, link_type);
	if (link->type_offset != NO_TYPE_FIELD)
		type = read_tags(frame, get_be16(frame->bytes + link->type_offset), &offset);
	if (type == ETH_P_IP || type == ETH_P_IPV6)
		decode_ip(frame, offset, scratch);
	else if (type == ETH_P_ROCE_V1)
		decode_v1(frame, frame->bytes + offset, frame->captured_len - offset);
}
