/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The reorder buffer: copies of packets that arrived after a gap. A responder has one for requests,
 * and a requester one for responses. A packet is dropped if the worker's slab is full.
 */
#pragma once

#include <rte_prefetch.h>

#include "transport/queue/replay.h"
#include "wire/sack.h"

/* For one QP: as many as our own requester can have outstanding. */
#define REORDER_MAX REPLAY_ENTRIES_MAX
/* For one worker. */
#define REORDER_PACKETS (2 * REORDER_MAX)
#define REORDER_INDEXES 1024
#define REORDER_PREFETCH_AHEAD 2
#define REORDER_PREFETCH_BYTES 512
#define SACK_QUEUE_RUNS 512

/* Of the pointers in `packet`, only `payload` is valid. */
struct reorder_packet {
	struct packet packet;
	uint8_t payload[ROCE_MTU_MAX];
};

/* Each run is reported in two rounds, since a lost SACK would look like a burst of loss. */
struct sack_queue {
	uint32_t count;
	uint32_t old;  /* how many at the front have been reported once */
	uint32_t next; /* to be sent in this round */
	bool due;
	struct psn_run runs[SACK_QUEUE_RUNS];
};

static inline void sack_queue_clear(struct sack_queue *queue)
{
	queue->count = queue->old = queue->next = 0;
	queue->due = false;
}

struct reorder_index {
	struct sack_queue sacks; /* unused by a requester */
	struct reorder_packet
		*slots[REORDER_MAX]; /* by PSN; all NULL while the block is not in use */
};

struct reorder_buffer {
	struct reorder_index *index; /* allocated only while `count` is not 0 */
	uint32_t count;
	uint32_t first_psn; /* every packet is within REORDER_MAX of it */
};

/* `first_psn` is the first that is missing. Returns false if the packet was not stored. */
bool reorder_insert(struct reorder_buffer *reorder, struct transport *transport,
		    const struct packet *packet, uint32_t first_psn);

/* NULL if there is none with that PSN. */
static inline const struct packet *reorder_find(const struct reorder_buffer *reorder, uint32_t psn)
{
	const struct reorder_packet *copy =
		reorder->count && psn_distance(reorder->first_psn, psn) < REORDER_MAX
			? reorder->index->slots[psn % REORDER_MAX]
			: NULL;

	return copy ? &copy->packet : NULL;
}

/* By the time that a gap is filled, a long run of packets has left the cache. */
static inline void reorder_prefetch(const struct reorder_buffer *reorder, uint32_t psn)
{
	const struct packet *packet = reorder_find(reorder, psn_add(psn, REORDER_PREFETCH_AHEAD));

	for (size_t at = 0; packet && at < REORDER_PREFETCH_BYTES; at += RTE_CACHE_LINE_SIZE)
		rte_prefetch0((const uint8_t *)packet + at);
}

/* Frees the packets before a PSN. */
void reorder_trim(struct reorder_buffer *reorder, struct transport *transport, uint32_t psn);

static inline void reorder_discard(struct reorder_buffer *reorder, struct transport *transport)
{
	reorder_trim(reorder, transport, psn_add(reorder->first_psn, REORDER_MAX));
}
