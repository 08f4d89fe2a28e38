/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What one worker lends to the QPs that it runs on one device: the time, buffers, and room for what
 * they produce. The transport touches nothing else, so a simulator can stand in for the worker.
 *
 * A round sets `now`, gives each frame to transport_parse(), transport_verify() and qp_receive(),
 * and calls transport_flush_writes() before it frees the frames. Then come qp_expire() and
 * qp_transmit(), taking the frames from both queues, and transport_notify().
 */
#pragma once

#include <errno.h>

#include "mem/writer.h"
#include "transport/congestion/peer.h"
#include "transport/congestion/rate.h"
#include "transport/core/counters.h"
#include "transport/core/path.h"
#include "transport/core/pools.h"
#include "transport/queue/replay.h"

#define TX_BATCH 128U
#define CQ_NOTICES 16U

struct cq;
struct cq_ring;
struct qp;

struct frame_queue {
	uint32_t count;
	struct rte_mbuf *frames[TX_BATCH];
};

/* A CQ that may owe an event, and the ring that got the completion, which a resize may replace. */
struct cq_notice {
	const struct cq *cq;
	const struct cq_ring *ring;
};

struct transport {
	uint64_t now; /* nanoseconds, never 0 */
	const struct pools *pools;
	struct slab replay_slabs[REPLAY_SIZES];
	struct slab resource_slab;
	struct slab reorder_slab;
	struct slab reorder_index_slab;
	struct slab peer_slab;
	struct frame_queue to_port;
	struct frame_queue to_self;
	struct writer writer;
	uint32_t notice_count;
	struct cq_notice notices[CQ_NOTICES];
	uint64_t counters[COUNTER_COUNT];
	bool delays_acks; /* see ack_delay.h */
	struct congestion_settings congestion;
	struct link link;
	void (*on_failure)(const struct qp *qp, const char *why); /* or NULL: see failure.h */
	void (*on_ready)(struct qp *qp); /* it has been granted window, and needs a turn */
	struct peer_bucket peers[PEER_BUCKETS];
};

/* Returns 0 or -ENOMEM. */
int transport_init(struct transport *transport, const struct pools *pools);
void transport_fini(struct transport *transport);

static inline void transport_count(struct transport *transport, enum counter counter)
{
	transport->counters[counter]++;
}

/* For an error of source_get() that will pass. */
static inline void transport_count_wait(struct transport *transport, int error)
{
	transport_count(transport, error == -EAGAIN ? COUNTER_tx_page_fault : COUNTER_tx_no_mbuf);
}

static inline uint64_t transport_payload_sent(const struct transport *transport)
{
	return transport->counters[COUNTER_tx_copied_bytes] +
	       transport->counters[COUNTER_tx_referenced_bytes];
}

/* How many more frames it can take, wherever they lead. */
static inline uint32_t transport_room(const struct transport *transport)
{
	return TX_BATCH - RTE_MAX(transport->to_port.count, transport->to_self.count);
}

/*
 * Returns false, having counted why, for a frame that is no use to any QP. A request with an
 * unknown opcode or a wrong length passes with no traits and no payload, since an RC responder must
 * NAK it.
 */
bool transport_parse(struct transport *transport, const struct rte_mbuf *frame,
		     struct packet *packet);

/* Checks the ICRC and the partition key. */
bool transport_verify(struct transport *transport, const struct packet *packet);

static inline void transport_flush_writes(struct transport *transport)
{
	writer_flush(&transport->writer);
}

/* Remembers that a CQ with a channel got a completion. */
void transport_notice(struct transport *transport, const struct cq *cq, const struct cq_ring *ring);

/* Sends the events of armed CQs: one barrier and one write for a whole round's completions. */
void transport_notify(struct transport *transport);
