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

/* The program may have freed the payload. The frame counts as lost, and its request will fail. */
static void drop_revoked(struct port_queue *pq)
{
	struct transport *transport = &pq->transport;
	struct frame_queue *queue = &transport->to_port;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < queue->count; i++) {
		struct rte_mbuf *frame = queue->frames[i];

		if (frame->next && source_is_revoked(frame->next)) {
			transport_count(transport, COUNTER_tx_deregistered);
			rte_pktmbuf_free(frame);
		} else {
			queue->frames[kept++] = frame;
		}
	}
	queue->count = kept;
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

static void keep_rest(struct transport *transport, uint32_t taken)
{
	struct frame_queue *queue = &transport->to_port;
	uint32_t kept = 0;

	for (uint32_t i = taken; i < queue->count; i++) {
		if (likely(frame_outlive_round(transport, queue->frames[i]))) {
			queue->frames[kept++] = queue->frames[i];
		} else {
			transport_count(transport, COUNTER_tx_no_mbuf);
			rte_pktmbuf_free(queue->frames[i]);
		}
	}
	queue->count = kept;
}

/* What the port does not take stays in `to_port`, and holds the QPs back. */
static bool flush_frames(struct port_queue *pq)
{
	struct frame_queue *queue = &pq->transport.to_port;
	uint32_t taken;

	if (!queue->count)
		return false;
	if (port_queue_is_direct(pq)) {
		drop_revoked(pq);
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
	keep_rest(&pq->transport, taken);
	drop_if_stalled(pq, taken > 0);
	return taken > 0;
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
static bool serve_qp(struct port_queue *pq, struct dp_qp *dqp)
{
	struct qp *qp = &dqp->qp;
	const uint64_t frames_before = pq->transport.counters[COUNTER_tx_packets];
	const uint64_t payload_before = transport_payload_sent(&pq->transport);
	const uint32_t completed_before = qp->sq.completed;
	const bool again = qp_transmit(qp, RTE_MIN(transport_room(&pq->transport), QP_QUANTUM));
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
	const struct dp_qp *first_starved = NULL;
	bool worked = false;

	if (port_queue_is_direct(pq))
		transport_offload_icrc(&pq->transport,
				       port_icrc_wanted_flag(pq->device->port, pq->index));
	collect_redirected(pq);
	for (unsigned int served = 0; served < ROUND_QPS; served++) {
		struct dp_qp *dqp = TAILQ_FIRST(&pq->ready);

		if (!dqp || dqp == first_starved ||
		    transport_room(&pq->transport) < QP_QUANTUM / 2 ||
		    transport_reads_are_due(&pq->transport))
			break;
		if (serve_qp(pq, dqp))
			worked = true;
		else if (!first_starved)
			first_starved = dqp;
	}
	transport_flush_reads(&pq->transport);
	worked |= flush_frames(pq);
	transport_notify(&pq->transport);
	return worked;
}
