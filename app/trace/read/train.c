/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/read/train.h"

#include <sys/param.h>

#include "trace/read/ip.h"
#include "wire/bytes.h"
#include "wire/icrc.h"
#include "wire/icrc_field.h"
#include "wire/ip_id.h"

#define SEGMENT_MAX (FRAME_MAX - UNDERLAY_MAX)

/* Returns the packet's ICRC XOR the one that it should have, or 1 if it is not all there. */
static uint32_t build(struct split_train *train, uint32_t offset, uint16_t id, struct span *ip)
{
	const uint32_t header_len = train->headers.len;
	const uint32_t len = MIN(train->segment_len, train->rest_len - offset);
	const uint32_t kept = MIN(len, train->rest.len - offset);
	uint8_t *packet = train->packet;
	uint32_t stored;

	memcpy(packet, train->headers.at, header_len);
	memcpy(packet + header_len, train->rest.at + offset, kept);
	if (packet[0] >> 4 == 4)
		put_be16(packet + IPV4_ID_AT, id);
	ip_header_set_len(packet, header_len + len);
	put_be32(packet + header_len - 4, (UDP_LEN + len) << 16); /* with no checksum */

	*ip = (struct span){packet, header_len + kept};
	if (kept < len || len < BTH_LEN + ICRC_LEN)
		return 1;
	memcpy(&stored, packet + ip->len - ICRC_LEN, ICRC_LEN);
	return icrc_begin(packet, ip->len - ICRC_LEN) ^ le32toh(stored);
}

static uint16_t id_of(const struct split_train *train, uint16_t index)
{
	return (uint16_t)(get_be16(train->headers.at + IPV4_ID_AT) + index);
}

static bool starts_packet(const struct split_train *train, uint32_t offset)
{
	const uint8_t *bth = train->rest.at + offset;

	/* QPs of any partition may share a train, but a P_Key of 0 is invalid. */
	return opcode_table[bth[0]].name && !(bth[1] & BTH_VERSION_MASK) && get_be16(bth + 2);
}

/* One right ICRC is proof. The second gets a try too, in case the first packet is damaged. */
static bool divides(struct split_train *train)
{
	const uint32_t len = train->segment_len;
	struct span ip;

	for (uint32_t offset = len; offset + BTH_LEN <= train->rest.len; offset += len) {
		if (!starts_packet(train, offset))
			return false;
	}
	return build(train, 0, id_of(train, 0), &ip) == 0 ||
	       build(train, len, id_of(train, 1), &ip) == 0;
}

bool train_split(struct split_train *train, struct span ip, uint32_t ip_len)
{
	train->rest = ip;
	span_limit(&train->rest, ip_len);
	train->headers.len = (ip.at[0] >> 4 == 4 ? IPV4_LEN : IPV6_LEN) + UDP_LEN;
	train->headers.at = span_take(&train->rest, train->headers.len);
	train->rest_len = ip_len - train->headers.len;
	train->index = 0;
	for (train->segment_len = BTH_LEN + ICRC_LEN;
	     train->segment_len <= SEGMENT_MAX && train->segment_len + BTH_LEN <= train->rest.len;
	     train->segment_len += 4) {
		if (divides(train))
			return true;
	}
	train->rest.len = 0;
	return false;
}

bool train_next_packet(struct split_train *train, struct span *ip)
{
	uint16_t id, change;
	uint32_t delta;

	if (!train->rest.len)
		return false;
	id = id_of(train, train->index++);
	delta = build(train, 0, id, ip);
	/* GRO may have joined trains that were each numbered from 0. */
	if (delta > 1 && ip->at[0] >> 4 == 4 && ip->len % 4 == 0 &&
	    icrc_field_solve(delta, ip->len - ICRC_LEN - IPV4_ID_AT - sizeof(id), &change) &&
	    (id ^ change) < IP_ID_TRAIN_MAX)
		build(train, 0, id ^ change, ip);

	span_take(&train->rest, MIN(train->segment_len, train->rest.len));
	train->rest_len -= MIN(train->segment_len, train->rest_len);
	return true;
}
