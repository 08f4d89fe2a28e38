/* SPDX-License-Identifier: BSD-3-Clause */
/* Per-worker state that the transport uses: the time, mbuf pools, slabs and output queues. */
#pragma once

#include <errno.h>
#include <sys/queue.h>

#include "base/slab.h"
#include "mem/writer.h"
#include "transport/core/counters.h"
#include "transport/core/path.h"
#include "transport/core/pools.h"

#define TX_BATCH 128U
#define CQ_NOTICES 16U
#define HELD_CQES 64U
#define PEER_BUCKETS 1024
#define REPLAY_SIZES 3

struct cq;
struct cq_ring;
struct peer_share;
struct qp;

struct congestion_settings {
	const struct congestion_algorithm *algorithm; /* NULL to ignore CNPs */
	uint64_t cnp_interval_ns;		      /* the least time between one QP's CNPs */
	uint32_t initial_window;		      /* bytes; 0 for no congestion window */
};

struct frame_queue {
	uint32_t count;
	struct rte_mbuf *frames[TX_BATCH];
};

/* A CQ that got a CQE in this round. A resize may replace its ring, so that is recorded too. */
struct cq_notice {
	const struct cq *cq;
	const struct cq_ring *ring;
	uint32_t events; /* owed to its channel */
};

/* A CQE that waits for the writer to be flushed. */
struct held_cqe {
	struct abi_cqe cqe;
	struct qp *qp;
	struct cq *cq;
	uint32_t msn; /* of a receive's message */
	bool solicited;
};

/* A frame in one of the two queues whose payload is still to be read from indirect memory. */
struct unread_frame {
	struct rte_mbuf *frame;
	struct frame_queue *queue;
	uint32_t crc; /* of its headers */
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
	uint64_t icrc_wanted_flag; /* has the port sum a chain as it copies it; or 0 */
	struct batch reads;
	struct unread_frame unread[BATCH_COPIES];
	struct writer writer;
	uint32_t held_count;
	struct held_cqe held[HELD_CQES];
	uint64_t completions;
	uint32_t notice_count;
	struct cq_notice notices[CQ_NOTICES];
	uint64_t counters[COUNTER_COUNT];
	bool delays_acks; /* see qp/ack_delay.h */
	struct congestion_settings congestion;
	struct link link;
	void (*on_failure)(const struct qp *qp, const char *why); /* may be NULL */
	void (*on_stall)(const struct qp *qp, const char *why);	  /* likewise */
	void (*on_ready)(struct peer_share *share); /* Its QP was granted window, and can send. */
	LIST_HEAD(peer_bucket, peer_path) peers[PEER_BUCKETS];
};

static inline void transport_count(struct transport *transport, enum counter counter)
{
	transport->counters[counter]++;
}

/* Counts a temporary error of source_get(). */
static inline void transport_count_wait(struct transport *transport, int error)
{
	transport_count(transport, error == -EAGAIN ? COUNTER_tx_page_fault : COUNTER_tx_no_mbuf);
}

static inline uint64_t transport_payload_sent(const struct transport *transport)
{
	return transport->counters[COUNTER_tx_copied_bytes] +
	       transport->counters[COUNTER_tx_referenced_bytes];
}

/* How many more frames fit, whichever queue they go to. */
static inline uint32_t transport_room(const struct transport *transport)
{
	return TX_BATCH - RTE_MAX(transport->to_port.count, transport->to_self.count);
}
