/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The replay table: an entry for each of a QP's outstanding PSNs, in order. For a packet that we
 * sent, it has the header fields that rebuild it and a reference to its source. For a READ
 * response, it has those of a request that starts there.
 *
 * An entry is pushed when its packet is first sent. It may be sent again, and may shed its source
 * while the peer is stalled. It ends when it is acknowledged, or when the QP fails or is reset.
 */
#pragma once

#include <rte_mbuf.h>

#include "transport/core/context.h"
#include "wire/packet.h"

/* Every QP can have the smallest table. One that fills it moves to a larger, if one is free. */
#define REPLAY_ENTRIES_MIN 256U
#define REPLAY_ENTRIES_MAX 16384U

enum replay_state {
	REPLAY_IN_FLIGHT,
	REPLAY_LOST,	 /* and waiting to be sent again */
	REPLAY_RECEIVED, /* but something before it is missing */
};

struct replay_entry {
	struct headers headers;
	struct rte_mbuf *source; /* NULL if the payload must be read through the WQE */
	uint64_t wr_id;
	uint64_t sent_at;   /* the last time */
	uint32_t delivered; /* the window's `delivered` when it was first sent */
	uint32_t wqe_index;
	uint32_t offset; /* in the message */
	uint16_t len;	 /* of the payload, or of the expected response's */
	uint16_t source_offset;
	uint16_t before; /* how many PSNs of the same READ request precede and follow it */
	uint16_t after;
	uint8_t wr_opcode;
	uint8_t state; /* enum replay_state */
	bool signalled;
	bool ends_message;
	bool awaits_response; /* a READ or an atomic, which an ACK can't complete */
	bool resent;
};

/* Indices run freely, and are compared with index_before(). */
struct replay {
	struct replay_entry *entries; /* allocated only while the table is not empty */
	uint32_t head;
	uint32_t tail;
	uint32_t base; /* the index of the first entry in memory */
	uint16_t mask;
	uint8_t size; /* which slab */
};

/* Returns 0 or -ENOMEM. */
int replay_slabs_init(struct slab slabs[REPLAY_SIZES]);

static inline bool index_before(uint32_t index, uint32_t reference)
{
	return (int32_t)(index - reference) < 0;
}

static inline uint32_t replay_count(const struct replay *replay)
{
	return replay->tail - replay->head;
}

static inline uint32_t replay_room(const struct replay *replay)
{
	return (replay->entries ? replay->mask + 1U : REPLAY_ENTRIES_MIN) - replay_count(replay);
}

static inline struct replay_entry *replay_at(const struct replay *replay, uint32_t index)
{
	return &replay->entries[(index - replay->base) & replay->mask];
}

static inline struct replay_entry *replay_oldest(const struct replay *replay)
{
	return replay_at(replay, replay->head);
}

/* Moves to a larger table until there is room for `wanted` more entries, or none is free. */
void replay_grow(struct replay *replay, struct slab slabs[REPLAY_SIZES], uint32_t wanted);

/* There must be room. The caller fills the entry in. */
static inline struct replay_entry *replay_push(struct replay *replay,
					       struct slab slabs[REPLAY_SIZES])
{
	if (!replay->entries) {
		replay->entries = slab_alloc(&slabs[0]);
		replay->base = replay->head;
		replay->mask = REPLAY_ENTRIES_MIN - 1;
	}
	return replay_at(replay, replay->tail++);
}

/* Removes the oldest entry. */
void replay_pop(struct replay *replay, struct slab slabs[REPLAY_SIZES]);

/* Gives an empty table back. */
void replay_release(struct replay *replay, struct slab slabs[REPLAY_SIZES]);

/* Frees every source mbuf, so that a stalled QP can't exhaust the pool. */
void replay_shed(struct replay *replay);
