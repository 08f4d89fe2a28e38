/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the RC QPs of one worker that lead to one address have in common: a congestion window, and
 * the queue in which they wait for it.
 *
 * A QP is granted a quantum of the window at a time, in turn, and asks for an ACK with the last
 * packet of each. Sending and acknowledging touch only the QP's own share. The peer learns of that
 * in peer_update(), at the start and the end of the QP's turn.
 */
#pragma once

#include "transport/congestion/cwnd.h"
#include "transport/core/context.h"

/* What a packet is charged beyond its payload. */
#define PACKET_OVERHEAD 96U

/* One QP's part of its peer's window. Amounts are in bytes. */
struct peer_share {
	struct peer_path *peer; /* NULL unless the QP is RC and has an address */
	TAILQ_ENTRY(peer_share) link;
	LIST_ENTRY(peer_share) ack_link;
	uint64_t paced_until;
	uint64_t wake_at; /* `paced_until` while the QP waits for it, else 0 */
	uint32_t in_flight;
	uint32_t grant; /* what it may still send; its last packet may be larger */
	uint32_t held;	/* `in_flight` plus `grant`, as the peer last counted them */
	uint32_t sent;	/* since the last update */
	uint16_t mtu;
	bool waiting;
	bool delayed_ack; /* it is in the peer's `delayed_acks` */
	bool stalled;	  /* a timer ran out: its bytes don't count until a response comes */
};

struct peer_path {
	LIST_ENTRY(peer_path) link;
	struct transport *transport;
	struct ip_addr address;
	uint32_t qp_count;
	bool has_window;
	bool silent;	       /* a QP has stalled, and no response has come since */
	uint8_t reorder_steps; /* see scoreboard.c */
	uint8_t true_losses;
	uint64_t held;
	uint64_t progress_at;
	uint64_t delivered_sent_at; /* when the newest packet that has been delivered left */
	uint64_t paced_until;
	TAILQ_HEAD(, peer_share) waiting;
	LIST_HEAD(, peer_share) delayed_acks; /* QPs that may be holding an ACK back */
	struct cwnd cwnd;
};

void peer_join(struct peer_share *share, struct transport *transport, const struct path *path,
	       uint32_t mtu);
void peer_leave(struct peer_share *share);

/*
 * How many of the `packets` that carry the next `len` bytes may go now. With 0, the QP is woken
 * when that changes. `at_boundary` says that its last packet asked for an ACK.
 */
uint32_t peer_allowance(struct peer_share *share, uint32_t packets, uint32_t len, bool at_boundary);

/*
 * Like peer_allowance(), for a READ. Only `max_requests` READ requests may be outstanding. A
 * `lossy` QP makes them short, because the gaps in each are repaired one after another.
 */
uint32_t peer_read_allowance(struct peer_share *share, uint32_t packets, uint32_t len,
			     uint32_t max_requests, bool lossy);

/* Which of the `count` responses to the next READ request measures the round trip. */
uint32_t peer_timed_response(const struct peer_share *share, uint32_t count);

/* Counts what the QP has sent and had acknowledged, and passes any room on to those that wait. */
void peer_update(struct peer_share *share);

/* Like peer_update(), but gives up the QP's grant and its place in the queue. */
void peer_yield(struct peer_share *share);

/* The QP has had no response for `silence_ns`. */
void peer_stall(struct peer_share *share, uint64_t silence_ns);

/* Reports a loss to the window: see cwnd_lose(). */
void peer_lose(struct peer_share *share, uint32_t bytes, bool overflow, uint64_t sent_at);

static inline void peer_set_delayed_ack(struct peer_share *share, bool delayed)
{
	if (delayed && !share->delayed_ack)
		LIST_INSERT_HEAD(&share->peer->delayed_acks, share, ack_link);
	else if (!delayed && share->delayed_ack)
		LIST_REMOVE(share, ack_link);
	share->delayed_ack = delayed;
}

static inline void peer_heard(struct peer_share *share)
{
	share->stalled = false;
	share->peer->silent = false;
}

static inline uint32_t packet_charge(uint32_t payload_len)
{
	return payload_len + PACKET_OVERHEAD;
}

static inline void peer_charge(struct peer_share *share, uint32_t bytes)
{
	share->in_flight += bytes;
	share->sent += bytes;
	share->grant = share->grant > bytes ? share->grant - bytes : 0;
}

static inline bool peer_grant_ends(const struct peer_share *share, uint32_t payload_len)
{
	return share->grant <= packet_charge(payload_len);
}
