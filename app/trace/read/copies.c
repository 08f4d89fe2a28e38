/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/read/copies.h"

#include "wire/bytes.h"

/* How long a packet may take from one interface of a host to the next. */
#define COPY_WINDOW_NS 10000000
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

/* A hash of what stays the same on a packet's way. Its high bits are the well mixed ones. */
static uint64_t identify(const struct packet *packet)
{
	const struct headers *headers = &packet->headers;
	const uint64_t words[] = {
		(uint64_t)headers->opcode << 56 | (uint64_t)headers->syndrome << 48 |
			(uint64_t)headers->dest_qpn << 24 | headers->psn,
		packet->traits & HAS_DETH ? headers->src_qpn : 0,
		get_be64(packet->src.bytes + 8),
		get_be64(packet->dst.bytes + 8),
	};
	uint64_t hash = 0;

	for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++)
		hash = (hash ^ hash >> 32 ^ words[i]) * GOLDEN_RATIO;
	return hash;
}

bool copy_filter_catches(struct copy_filter *filter, const struct trace_frame *frame)
{
	const uint64_t identity = identify(&frame->packet);
	struct recent_packet *set = filter->sets[identity >> (64 - COPY_SET_BITS)];
	size_t way = 0;

	while (way < COPY_WAYS - 1 && set[way].identity != identity)
		way++;
	if (set[way].identity == identity && set[way].capture_point != frame->capture_point &&
	    elapsed_ns(set[way].time_ns, frame->time_ns) < COPY_WINDOW_NS)
		return true;
	memmove(set + 1, set, way * sizeof(*set));
	set[0] = (struct recent_packet){identity, frame->time_ns, frame->capture_point};
	return false;
}
