/* SPDX-License-Identifier: BSD-3-Clause */
/* Serves a port queue's ready QPs round-robin, and gives their frames to the port. */
#include <rte_ring.h>

#include "datapath/port_queue.h"
#include "mem/mapping.h"
#include "net/burst.h"

/* The most frames that one QP makes before the next is served. */
#define QP_QUANTUM 64U
/* Bounds a round whose QPs make no frames, as after a burst of ACKs. */
#define ROUND_QPS 256
#define STALL_NS 500000000

void port_queue_expire(struct timer *timer)
{
	struct dp_qp *dqp = container_of(timer, struct dp_qp, timer);

	qp_expire(&dqp->qp);
	port_queue_schedule(dqp);
}

static void unschedule(struct dp_qp *dqp)
{
	if (dqp->ready)
		TAILQ_REMOVE(&dqp->pq->ready, dqp, ready_link);
	dqp->ready = false;
}

void port_queue_forget(struct dp_qp *dqp)
{
	unschedule(dqp);
	timer_cancel(&dqp->timer);
}

typedef bool frame_filter_fn(const struct transport *transport, struct rte_mbuf *frame);

/* Moves the frames from `first` on to the front. Those that fail `keep` are freed and counted. */
static __rte_always_inline void keep_frames(struct transport *transport, uint32_t first,
					    frame_filter_fn *keep, enum counter otherwise)
{
	struct frame_queue *queue = &transport->to_port;
	uint32_t kept = 0;

	for (uint32_t i = first; i < queue->count; i++) {
		if (likely(keep(transport, queue->frames[i]))) {
			queue->frames[kept++] = queue->frames[i];
		} else {
			transport_count(transport, otherwise);
			rte_pktmbuf_free(queue->frames[i]);
		}
	}
	queue->count = kept;
}

/* The program may have freed the payload. The frame then counts as lost, and its request fails. */
static bool is_readable(const struct transport *transport __rte_unused, struct rte_mbuf *frame)
{
	return !frame->next || !source_is_revoked(frame->next);
}

/* A port that is stuck, as behind a frozen peer, must not keep QPs from timing out or flushing. */
static void drop_if_stalled(struct port_queue *pq, bool moved)
{
	struct transport *transport = &pq->transport;

	if (moved || !pq->refused_since) {
		pq->refused_since = moved ? 0 : transport->now;
	} else if (transport->now - pq->refused_since > STALL_NS) {
		transport->counters[COUNTER_tx_port_stalled] += transport->to_port.count;
		rte_pktmbuf_free_bulk(transport->to_port.frames, transport->to_port.count);
		transport->to_port.count = 0;
	}
}

/* Returns how many the port took. The rest stay in `to_port`, and hold the QPs back. */
static uint32_t flush_frames(struct port_queue *pq)
{
	struct frame_queue *queue = &pq->transport.to_port;
	uint32_t taken;

	transport_flush_reads(&pq->transport);
	if (!queue->count)
		return 0;
	if (port_queue_is_direct(pq)) {
		keep_frames(&pq->transport, 0, is_readable, COUNTER_tx_deregistered);
		atomic_store_explicit(&pq->in_port, true, memory_order_relaxed);
		taken = port_transmit(pq->device->port, pq->index, queue->frames,
				      (uint16_t)queue->count);
		atomic_store_explicit(&pq->in_port, false, memory_order_release);
	} else {
		taken = rte_ring_enqueue_burst(pq->tx_queue->tx_redirect, (void **)queue->frames,
					       queue->count, NULL);
		pq->transport.counters[COUNTER_tx_redirected] += taken;
		waiter_wake(pq->tx_queue->waiter);
	}
	keep_frames(&pq->transport, taken, frame_outlive_round, COUNTER_tx_no_mbuf);
	drop_if_stalled(pq, taken > 0);
	return taken;
}

/* Leaves half the room, so that other workers' frames can't shut out our own QPs. */
static void collect_redirected(struct port_queue *pq)
{
	struct frame_queue *queue = &pq->transport.to_port;

	queue->count +=
		rte_ring_sc_dequeue_burst(pq->tx_redirect, (void **)queue->frames + queue->count,
					  (TX_BATCH - queue->count) / 2, NULL);
}

static __rte_cold void notice_traffic(const struct port_queue *pq, struct dp_qp *dqp,
				      uint64_t frames_before)
{
	dqp->has_had_traffic = pq->transport.counters[COUNTER_tx_packets] != frames_before ||
			       dqp->meter.bytes.received;
	if (dqp->has_had_traffic && pq->on_first_traffic)
		pq->on_first_traffic(dqp);
}

/* Returns false if the QP wanted to go on but could do nothing. */
static bool serve_qp(struct port_queue *pq, struct dp_qp *dqp, uint32_t budget)
{
	struct qp *qp = &dqp->qp;
	const uint64_t frames_before = pq->transport.counters[COUNTER_tx_packets];
	const uint64_t payload_before = transport_payload_sent(&pq->transport);
	const uint32_t completed_before = qp->sq.completed;
	const bool again = qp_transmit(qp, budget);
	const uint64_t deadline = qp_deadline(qp);

	dqp->meter.bytes.sent += transport_payload_sent(&pq->transport) - payload_before;
	meter_tick(&dqp->meter, pq->transport.now);
	if (unlikely(!dqp->has_had_traffic))
		notice_traffic(pq, dqp, frames_before);
	unschedule(dqp);
	if (again)
		port_queue_schedule(dqp);
	if (deadline)
		wheel_set(pq->wheel, &dqp->timer, deadline);
	return !again || pq->transport.counters[COUNTER_tx_packets] != frames_before ||
	       qp->sq.completed != completed_before;
}

bool port_queue_transmit(struct port_queue *pq)
{
	struct transport *transport = &pq->transport;
	const uint32_t burst = transport->link.tx_burst ?: TX_BATCH;
	const struct dp_qp *first_starved = NULL;
	bool worked = false;
	uint32_t sent = 0;

	if (port_queue_is_direct(pq))
		transport_offload_icrc(transport,
				       port_icrc_wanted_flag(pq->device->port, pq->index));
	collect_redirected(pq);
	for (unsigned int served = 0; served < ROUND_QPS && sent < TX_BATCH; served++) {
		const uint32_t budget = RTE_MIN(transport_room(transport), QP_QUANTUM);
		struct dp_qp *dqp = TAILQ_FIRST(&pq->ready);

		if (!dqp || dqp == first_starved || budget < QP_QUANTUM / 2)
			break;
		if (serve_qp(pq, dqp, RTE_MIN(budget, burst)))
			worked = true;
		else if (!first_starved)
			first_starved = dqp;
		if (transport->to_port.count >= burst)
			sent += flush_frames(pq);
	}
	sent += flush_frames(pq);
	transport_notify(transport);
	return worked || sent;
}
