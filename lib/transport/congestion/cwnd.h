/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The congestion window: how many bytes may be in flight on a path, judged from delay and loss.
 *
 * Like TCP Vegas it aims to keep a fixed number of its own bytes queued at the bottleneck. That
 * fills the link without filling the queue, and does not give way when another flow fills it. A
 * buffer that overflows before the delay shows, as a socket's does, is found by loss, as in CUBIC.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CWND_MIN (16U << 10)
#define CWND_INITIAL (64U << 10)
#define CWND_MAX (128U << 20)

/* Times are in nanoseconds. A round lasts until a packet that was sent in it is acknowledged. */
struct cwnd {
	uint32_t size;
	uint32_t step;	       /* the least that a round adds */
	uint32_t rounds;       /* of growth since the last decrease */
	uint32_t delivered;    /* bytes, running freely */
	uint32_t carried;      /* the most that the path has lately delivered in a round trip */
	uint32_t rate_mark;    /* `delivered` at `rate_mark_at` */
	uint32_t srtt;	       /* smoothed; 0 until measured */
	uint32_t rttvar;       /* the mean deviation */
	uint32_t min_rtt;      /* of the path with no queue */
	uint32_t round_rtt;    /* the least in this round so far */
	uint32_t last_rtt;     /* the least in the round before */
	uint32_t standing_rtt; /* the least since `queued_since` */
	uint32_t queued_rounds;
	uint32_t overflowed; /* bytes, in this round */
	uint32_t uncut;	     /* the size before the last cut */
	uint32_t cut_for;    /* the lost bytes that caused it, less those that arrived late */
	uint32_t undrained;  /* the size to return to after measuring `min_rtt` again */
	uint8_t drain_rounds;
	bool slow_start;
	bool cut_slow_start; /* the last cut ended slow start */
	bool limited;	     /* the window has held something back in this round */
	uint64_t sent;	     /* bytes, recently */
	uint64_t lost;
	uint64_t round_began_at;
	uint64_t min_rtt_seen_at;
	uint64_t queued_since; /* every round since then has seen a queue */
	uint64_t cut_at;
	uint64_t rate_mark_at;
};

void cwnd_init(struct cwnd *cwnd, uint32_t size, uint64_t now);

/* A packet that was sent only once has been acknowledged. `delivered` is as it was then. */
void cwnd_measure(struct cwnd *cwnd, uint64_t sent_at, uint32_t delivered, uint64_t now);

/*
 * Packets have been lost, of which the last left at `sent_at`. `overflow` says that the pattern
 * alone shows a full buffer. Returns true if the window was cut.
 */
bool cwnd_lose(struct cwnd *cwnd, uint32_t bytes, bool overflow, uint64_t sent_at, uint64_t now);

/* A packet that was taken for lost has arrived after all. Enough of those undo the last cut. */
void cwnd_unlose(struct cwnd *cwnd, uint32_t bytes);

/* How long to spread these bytes over, or 0 on a path so short that ACKs are pacing enough. */
uint64_t cwnd_pacing_ns(const struct cwnd *cwnd, uint32_t bytes);
