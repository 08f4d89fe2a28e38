/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The replay table: a QP's unacknowledged packets in PSN order, each as the header fields that
 * rebuild it and a reference to its source. A READ is one entry however many PSNs it spans, and
 * shrinks from the front as responses arrive, so that it always asks for just what is missing.
 *
 * An entry is pushed when its packet is first sent. It may be sent again, and may shed its source
 * while the peer is stalled. It ends when it is acknowledged, or when the QP fails or is reset.
 */
#pragma once

#include <rte_mbuf.h>

#include "transport/stock.h"
#include "wire/packet.h"
#include "wire/psn.h"

#define REPLAY_ENTRIES 256U

struct replay_entry {
	struct headers headers;
	struct rte_mbuf *source; /* NULL when the payload is to be found through the request */
	uint64_t wr_id;
	uint32_t request; /* its index in the send queue */
	uint32_t offset;  /* in the message */
	uint32_t len;	  /* of the payload; of the expected response for a READ or an atomic */
	uint16_t source_offset;
	uint8_t wr_opcode;
	bool signalled;
};

/* Indices run freely. Entries from `cursor` up to `tail` are waiting to be sent again. */
struct replay {
	struct replay_entry *entries; /* borrowed from the stock, and only while any is in use */
	uint32_t head;
	uint32_t cursor;
	uint32_t tail;
};

static inline uint32_t replay_count(const struct replay *replay)
{
	return replay->tail - replay->head;
}

static inline uint32_t replay_room(const struct replay *replay)
{
	return REPLAY_ENTRIES - replay_count(replay);
}

static inline struct replay_entry *replay_at(const struct replay *replay, uint32_t index)
{
	return &replay->entries[index % REPLAY_ENTRIES];
}

static inline struct replay_entry *replay_oldest(const struct replay *replay)
{
	return replay_at(replay, replay->head);
}

static inline bool replay_awaits_response(const struct replay_entry *entry)
{
	return opcode_traits(entry->headers.opcode) & AWAITS_RESPONSE;
}

/* There must be room. The caller fills the entry in. */
static inline struct replay_entry *replay_push(struct replay *replay, struct stock *stock)
{
	if (!replay->entries)
		replay->entries = stock_borrow(stock);
	return replay_at(replay, replay->tail++);
}

/* Removes the oldest entry. */
void replay_pop(struct replay *replay, struct stock *stock);

/* Lets go of every source, so that a stalled QP can't keep the pool from the others. */
void replay_shed(struct replay *replay);
