/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/learn/record.h"

#include <net/ethernet.h>
#include <stdalign.h>
#include <stdlib.h>

#include "wire/bytes.h"

#define HOP_LIMIT 64

/* The parsed message lies behind the frame's bytes, so that one free() releases both. */
static size_t message_offset(uint32_t len)
{
	const size_t end = sizeof(struct record) + len;

	return end + -end % alignof(struct cm_message);
}

static bool may_hold_message(uint32_t len)
{
	return len > CM_MAD_LEN && len <= HEADERS_MAX + CM_MAD_LEN + ICRC_LEN;
}

static struct record *allocate(uint32_t len, uint64_t time_ns)
{
	struct record *record = calloc(
		1, message_offset(len) + (may_hold_message(len) ? sizeof(struct cm_message) : 0));

	if (record) {
		record->len = len;
		record->time_ns = time_ns;
	}
	return record;
}

static struct record *parse(struct record *record)
{
	struct packet *packet = &record->packet;
	struct cm_message *message = (void *)((char *)record + message_offset(record->len));

	if (packet_parse(packet, record->bytes, record->len, true) == PARSE_OK &&
	    packet->headers.dest_qpn == GSI_QPN && may_hold_message(record->len) &&
	    cm_parse(message, packet->payload, packet->payload_len) == CM_PARSE_OK)
		record->cm = message;
	return record;
}

struct record *record_of_capture(const struct trace_frame *frame)
{
	const struct packet *packet = &frame->packet;
	const uint32_t link_len = ETHERNET_LEN + (packet->vlan_tci ? VLAN_TAG_LEN : 0);
	struct record *record = allocate(link_len + packet->ip_len, frame->time_ns);

	if (!record)
		return NULL;
	record->number = frame->number;
	if (frame->envelope.dst_mac)
		memcpy(record->bytes, frame->envelope.dst_mac, MAC_LEN);
	if (frame->envelope.src_mac)
		memcpy(record->bytes + MAC_LEN, frame->envelope.src_mac, MAC_LEN);
	if (packet->vlan_tci)
		put_be32(record->bytes + 2 * MAC_LEN,
			 (uint32_t)ETHERTYPE_VLAN << 16 | packet->vlan_tci);
	put_be16(record->bytes + link_len - sizeof(uint16_t),
		 ip_is_v4(&packet->src) ? ETHERTYPE_IP : ETHERTYPE_IPV6);
	memcpy(record->bytes + link_len, packet->ip, packet->ip_len);
	return parse(record);
}

struct record *record_of_frame(const uint8_t *frame, uint32_t len, uint64_t time_ns)
{
	struct record *record = allocate(len, time_ns);

	if (!record)
		return NULL;
	memcpy(record->bytes, frame, len);
	return parse(record);
}

struct record *record_like(const struct record *model, const struct headers *headers)
{
	struct route route = {
		.src = model->packet.src,
		.dst = model->packet.dst,
		.vlan_tci = model->packet.vlan_tci,
		.src_port = get_be16(model->packet.bth - UDP_LEN),
		.hop_limit = HOP_LIMIT,
	};
	uint8_t frame[HEADERS_MAX + ICRC_LEN];
	struct underlay underlay;

	memcpy(route.dst_mac, model->bytes, MAC_LEN);
	memcpy(route.src_mac, model->bytes + MAC_LEN, MAC_LEN);
	underlay_init(&underlay, &route);
	return record_of_frame(frame, (uint32_t)packet_build(frame, &underlay, headers, NULL, 0),
			       model->time_ns);
}

bool records_add(struct records *records, struct record *record)
{
	if (records->count == records->room) {
		const size_t room = records->room ? 2 * records->room : 4;
		struct record **at = reallocarray(records->at, room, sizeof(*at));

		if (!at)
			return false;
		records->at = at;
		records->room = room;
	}
	records->at[records->count++] = record;
	return true;
}

void records_free(struct records *records)
{
	for (size_t i = 0; i < records->count; i++)
		free(records->at[i]);
	free(records->at);
	*records = (struct records){0};
}

static int by_turn(const void *left, const void *right)
{
	const struct record *a = *(struct record *const *)left;
	const struct record *b = *(struct record *const *)right;

	if (a->turn != b->turn)
		return a->turn < b->turn ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

void records_sort(struct records *records)
{
	if (records->count)
		qsort(records->at, records->count, sizeof(*records->at), by_turn);
}
