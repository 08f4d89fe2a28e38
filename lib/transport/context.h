/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What one worker lends to the QPs that it runs on one device: the time, buffers, and room for what
 * they produce. The transport touches nothing else, so a simulator can stand in for the worker.
 *
 * A round sets `now`, gives each frame to lane_parse(), lane_verify() and qp_receive(), and calls
 * lane_settle() before it frees the frames. Then come qp_expire() and qp_transmit(), taking the
 * frames from both queues, and lane_notify().
 */
#pragma once

#include <errno.h>

#include "mem/writer.h"
#include "transport/congestion.h"
#include "transport/counters.h"
#include "transport/path.h"
#include "transport/peer.h"
#include "transport/pools.h"
#include "transport/replay.h"

#define LANE_FRAMES 128U
#define LANE_NOTICES 16U

struct cq;
struct cq_ring;
struct qp;

struct frame_queue {
	uint32_t count;
	struct rte_mbuf *frames[LANE_FRAMES];
};

/* A CQ that may owe an event, and the ring that got the completion, which a resize may replace. */
struct cq_notice {
	const struct cq *cq;
	const struct cq_ring *ring;
};

struct lane {
	uint64_t now; /* nanoseconds, never 0 */
	const struct pools *pools;
	struct stock replay_stocks[REPLAY_SIZES];
	struct stock answer_stock;
	struct stock kept_stock;
	struct stock kept_index_stock;
	struct stock peer_stock;
	struct frame_queue to_port;
	struct frame_queue to_self;
	struct writer writer;
	uint32_t notice_count;
	struct cq_notice notices[LANE_NOTICES];
	uint64_t counters[COUNTER_COUNT];
	bool delays_acks; /* see ack_delay.h */
	struct congestion_settings congestion;
	struct link link;
	void (*on_failure)(const struct qp *qp, const char *why); /* or NULL: see failure.h */
	void (*on_ready)(struct qp *qp); /* it has been granted window, and needs a turn */
	struct peer_bucket peers[PEER_BUCKETS];
};

/* Returns 0 or -ENOMEM. */
int lane_init(struct lane *lane, const struct pools *pools);
void lane_fini(struct lane *lane);

static inline void lane_count(struct lane *lane, enum counter counter)
{
	lane->counters[counter]++;
}

/* For an error of source_get() that will pass. */
static inline void lane_count_wait(struct lane *lane, int error)
{
	lane_count(lane, error == -EAGAIN ? COUNTER_tx_page_fault : COUNTER_tx_no_mbuf);
}

static inline uint64_t lane_payload_sent(const struct lane *lane)
{
	return lane->counters[COUNTER_tx_copied_bytes] +
	       lane->counters[COUNTER_tx_referenced_bytes];
}

/* How many more frames it can take, wherever they lead. */
static inline uint32_t lane_room(const struct lane *lane)
{
	return LANE_FRAMES - RTE_MAX(lane->to_port.count, lane->to_self.count);
}

/*
 * Returns false, having counted why, for a frame that is no use to any QP. A request with an
 * unknown opcode or a wrong length passes with no traits and no payload, since an RC responder must
 * NAK it.
 */
bool lane_parse(struct lane *lane, const struct rte_mbuf *frame, struct packet *packet);

/* Checks the ICRC and the partition key. */
bool lane_verify(struct lane *lane, const struct packet *packet);

static inline void lane_settle(struct lane *lane)
{
	writer_flush(&lane->writer);
}

/* Remembers that a CQ with a channel got a completion. */
void lane_notice(struct lane *lane, const struct cq *cq, const struct cq_ring *ring);

/* Sends the events of armed CQs: one barrier and one write for a whole round's completions. */
void lane_notify(struct lane *lane);
