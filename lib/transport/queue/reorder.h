/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copies of packets that came after a gap, until the gap is filled. A responder has one such
 * buffer for requests, and a requester one for responses. The worker's slabs are the cap, and a
 * packet that does not fit is dropped.
 */
#pragma once

#include <rte_prefetch.h>

#include "transport/queue/replay.h"
#include "transport/responder/sack.h"

/* For one QP: as many as our own requester can have outstanding. */
#define KEPT_MAX REPLAY_ENTRIES_MAX
/* For one worker. */
#define KEPT_PACKETS (2 * KEPT_MAX)
#define KEPT_INDEXES 1024
#define KEPT_PREFETCH_AHEAD 2
#define KEPT_PREFETCH_BYTES 512

struct transport;

/* Of `packet`, the headers and the payload are valid. */
struct kept_packet {
	struct packet packet;
	uint8_t payload[ROCE_MTU_MAX];
};

struct kept_index {
	struct sack_queue sacks;	     /* a responder's */
	struct kept_packet *slots[KEPT_MAX]; /* by PSN; all NULL while the block is not in use */
};

struct kept {
	struct kept_index *index; /* borrowed only while a packet is kept */
	uint32_t count;
	uint32_t first_psn; /* every packet is within KEPT_MAX of it */
};

/* `first_psn` is the first that is missing. Returns false if the packet was not kept. */
bool kept_add(struct kept *kept, struct transport *transport, const struct packet *packet,
	      uint32_t first_psn);

/* NULL if there is none with that PSN. */
static inline const struct packet *kept_find(const struct kept *kept, uint32_t psn)
{
	const struct kept_packet *copy =
		kept->count && psn_distance(kept->first_psn, psn) < KEPT_MAX
			? kept->index->slots[psn % KEPT_MAX]
			: NULL;

	return copy ? &copy->packet : NULL;
}

/* A long run has left the cache by the time that it is used. */
static inline void kept_prefetch(const struct kept *kept, uint32_t psn)
{
	const struct packet *packet = kept_find(kept, psn_add(psn, KEPT_PREFETCH_AHEAD));

	for (size_t at = 0; packet && at < KEPT_PREFETCH_BYTES; at += RTE_CACHE_LINE_SIZE)
		rte_prefetch0((const uint8_t *)packet + at);
}

/* Frees the packets before a PSN. */
void kept_trim(struct kept *kept, struct transport *transport, uint32_t psn);

static inline void kept_discard(struct kept *kept, struct transport *transport)
{
	kept_trim(kept, transport, psn_add(kept->first_psn, KEPT_MAX));
}
