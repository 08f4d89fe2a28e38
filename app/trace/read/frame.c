/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/read/frame.h"

#include <linux/if_ether.h>
#include <sys/param.h>

#include "crc/crc32.h"
#include "wire/bytes.h"
#include "wire/icrc.h"
#include "wire/icrc_field.h"

/* The CRC of any bytes that end with their own CRC. */
#define CRC_RESIDUE 0x2144df1cU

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

/* Beyond the BTH, these say whose a datagram is, and whether an answer is a NAK. */
static uint32_t needed_header_len(const struct packet *packet)
{
	if (packet->traits & HAS_DETH)
		return BTH_LEN + DETH_LEN;
	return BTH_LEN + (packet->traits & HAS_AETH ? AETH_LEN : 0);
}

/* Parses a copy that has zeros for what is missing, so that one parser serves both cases. */
static void decode_cut(struct trace_frame *frame, struct span ip, uint8_t *scratch)
{
	struct packet *packet = &frame->packet;
	const uint32_t bth_offset = (uint32_t)(packet->bth - ip.at);
	const uint32_t whole_len = packet->ip_len;
	uint32_t payload_offset;

	frame->kind = TRACE_CUT;
	frame->icrc = TRACE_ICRC_UNCHECKED;
	frame->has_headers = false;
	span_limit(&ip, whole_len);
	if (ip.len < bth_offset + BTH_LEN)
		return;
	memcpy(scratch, ip.at, ip.len);
	memset(scratch + ip.len, 0, whole_len - ip.len);
	frame->parsed = packet_parse_ip(packet, scratch, whole_len, true);
	/* A train of ACKs is too long for its opcode. */
	if (frame->parsed == PARSE_BAD_LENGTH && whole_len > ip.len + ICRC_LEN)
		return;
	if (!has_valid_bth(frame->parsed)) {
		frame->kind = TRACE_MALFORMED;
		return;
	}
	frame->has_headers = ip.len >= bth_offset + needed_header_len(packet);
	payload_offset = bth_offset + opcode_table[packet->headers.opcode].header_len;
	frame->payload_kept = MIN(packet->payload_len, ip.len - MIN(ip.len, payload_offset));
}

/* From the innermost Ethernet header on, if there is one. */
static struct span link_bytes(const struct envelope *envelope)
{
	const uint8_t *start = envelope->dst_mac ? envelope->dst_mac : envelope->rest.at;

	return (struct span){start, (uint32_t)(envelope->rest.at - start) + envelope->rest.len};
}

/*
 * Whether a packet that is too short, or whose ICRC is wrong, was cut. A switch may put an FCS or
 * a timestamp where the end of the packet was, so that only the frame's length gives the cut away.
 */
static bool was_cut(const struct trace_frame *frame, struct span *ip, struct frame_decoder *decoder)
{
	const struct span link = link_bytes(&frame->envelope);
	const bool is_short = frame->packet.ip_len > ip->len;

	if (frame->is_snapped || frame->is_of_train)
		return is_short;
	if (frame->envelope.dst_mac && crc32_update(0, link.at, link.len) == CRC_RESIDUE)
		ip->len -= ETH_FCS_LEN;
	if (frame->packet.ip_len <= ip->len)
		return frame->envelope.is_truncated || link.len == decoder->cut_len;
	/* No switch cuts a frame to less than Ethernet's minimum, with or without the FCS. */
	if (!frame->envelope.wrappers && link.len < ETH_ZLEN + ETH_FCS_LEN && link.len != ETH_ZLEN)
		return false;
	decoder->cut_len = link.len;
	return true;
}

static void decode_v2(struct trace_frame *frame, struct frame_decoder *decoder)
{
	struct packet *packet = &frame->packet;
	struct span ip = frame->envelope.rest;
	const bool is_v4 = ip.at[0] >> 4 == 4;

	/* A capture on the sender sees the IPv4 checksum before the NIC fills it in. */
	frame->parsed = packet_parse_ip(packet, ip.at, ip.len, true);
	if (frame->parsed == PARSE_NOT_ROCE) /* behind IPv6 extension headers */
		frame->parsed = PARSE_BAD_IP;
	frame->kind = TRACE_MALFORMED;
	if (frame->parsed == PARSE_BAD_IP)
		return;
	frame->udp_port = get_be16(packet->bth - UDP_LEN);
	frame->ip_id = is_v4 ? get_be16(ip.at + IPV4_ID_AT) : 0;
	frame->hop_limit = ip.at[is_v4 ? 8 : 7];

	if (has_valid_bth(frame->parsed)) {
		frame->kind = TRACE_ROCE_V2;
		frame->has_headers = true;
		frame->payload_kept = packet->payload_len;
		frame->icrc = icrc_is_valid(packet) ? TRACE_ICRC_GOOD : TRACE_ICRC_BAD;
	}
	if ((frame->icrc == TRACE_ICRC_BAD || packet->ip_len > ip.len) &&
	    was_cut(frame, &ip, decoder))
		decode_cut(frame, ip, decoder->scratch);
}

void trace_frame_decode(struct trace_frame *frame, struct frame_decoder *decoder)
{
	const struct envelope *envelope = &frame->envelope;

	memset(&frame->kind, 0, sizeof(*frame) - offsetof(struct trace_frame, kind));
	frame->parsed = PARSE_NOT_ROCE;
	frame->packet.vlan_tci = envelope->vlan_tci;
	if (envelope->content == CONTENT_ROCE_V2)
		decode_v2(frame, decoder);
	else if (envelope->content == CONTENT_ROCE_V1)
		decode_v1(frame, envelope->rest.at, envelope->rest.len);
}
