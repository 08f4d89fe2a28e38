/* SPDX-License-Identifier: BSD-3-Clause */
/* Dispatches received frames, and rings of a doorbell, to a port queue's QPs. */
#include <rte_prefetch.h>
#include <rte_ring.h>

#include "datapath/gsi.h"
#include "datapath/migration.h"
#include "datapath/port_queue.h"
#include "net/burst.h"

/* With thousands of QPs each is cold, and prefetching overlaps its cache misses. */
static void prefetch_qp(const struct dp_qp *dqp)
{
	for (size_t at = 0; at < offsetof(struct dp_qp, qp.responder.receive.sges);
	     at += CACHE_LINE)
		rte_prefetch0((const uint8_t *)dqp + at);
}

static struct dp_qp *find_qp(struct port_queue *pq, uint32_t qpn)
{
	struct dp_qp *dqp = id_table_get(&pq->device->qps, qpn);

	if (dqp && qpn != pq->last_found)
		prefetch_qp(dqp);
	pq->last_found = qpn;
	return dqp && dqp->qpn == qpn ? dqp : NULL;
}

/* The other port queue takes a reference of its own. */
static void redirect(struct port_queue *from, struct port_queue *to, struct rte_mbuf *frame)
{
	rte_mbuf_refcnt_update(frame, 1);
	if (rte_ring_enqueue(to->rx_redirect, frame) == 0) {
		waiter_wake(to->waiter);
	} else {
		rte_mbuf_refcnt_update(frame, -1);
		transport_count(&from->transport, COUNTER_rx_queue_full);
	}
}

static void redirect_to_owner(struct port_queue *pq, const struct dp_qp *dqp,
			      struct rte_mbuf *frame, bool redirected)
{
	if (!redirected)
		frame->hash.usr = pq->index;
	transport_count(&pq->transport, COUNTER_rx_redirected);
	redirect(pq, dqp->pq, frame);
}

static void deliver_multicast(struct port_queue *pq, const struct packet *packet)
{
	const struct dp_membership *membership;
	bool wanted = false;

	LIST_FOREACH(membership, &pq->memberships, link) {
		if (packet->headers.dest_qpn == MULTICAST_QPN &&
		    ip_equal(&membership->group, &packet->dst)) {
			port_queue_deliver(membership->dqp, packet);
			wanted = true;
		}
	}
	if (!wanted)
		transport_count(&pq->transport, COUNTER_rx_no_member);
}

/* Members may be on any worker, so each gets the frame. */
static void dispatch_multicast(struct port_queue *pq, struct rte_mbuf *frame,
			       const struct packet *packet, bool redirected)
{
	const struct dp_device *device = pq->device;

	if (!transport_verify(&pq->transport, packet))
		return;
	for (unsigned int i = 0; !redirected && i < device->queue_count; i++) {
		if (device->queues[i] != pq)
			redirect(pq, device->queues[i], frame);
	}
	deliver_multicast(pq, packet);
}

static void dispatch_unowned(struct port_queue *pq, const struct rte_mbuf *frame,
			     const struct packet *packet)
{
	struct transport *transport = &pq->transport;
	const int gid_index = link_find_gid(&transport->link, &packet->dst, packet->vlan_tci);

	if (gid_index < 0)
		transport_count(transport, COUNTER_rx_wrong_address);
	else if (packet->headers.dest_qpn == GSI_QPN)
		gsi_receive(pq->device->gsi, transport, frame, packet, (uint8_t)gid_index);
	else
		transport_count(transport, COUNTER_rx_unknown_qp);
}

/* `queue` is the one that received the packet. */
static void dispatch_owned(struct port_queue *pq, struct dp_qp *dqp, const struct packet *packet,
			   unsigned int queue)
{
	struct transport *transport = &pq->transport;

	if (unlikely(queue != pq->index || queue != dqp->arrival.queue))
		migration_note(dqp, packet, queue);
	/* A connected QP checks both addresses itself. */
	if (dqp->qp.type == IBV_QPT_UD &&
	    link_find_gid(&transport->link, &packet->dst, packet->vlan_tci) < 0) {
		transport_count(transport, COUNTER_rx_wrong_address);
		return;
	}
	port_queue_deliver(dqp, packet);
}

/* The owner checks the ICRC, so that the work is spread over the workers as the QPs are. */
static void dispatch(struct port_queue *pq, struct rte_mbuf *frame, bool redirected)
{
	struct dp_qp *dqp;
	struct packet packet;

	if (unlikely(!transport_parse(&pq->transport, frame, &packet)))
		return;
	dqp = find_qp(pq, packet.headers.dest_qpn);

	if (unlikely(ip_is_multicast(&packet.dst)))
		dispatch_multicast(pq, frame, &packet, redirected);
	else if (dqp && dqp->pq != pq)
		redirect_to_owner(pq, dqp, frame, redirected);
	else if (unlikely(!transport_verify(&pq->transport, &packet)))
		return;
	else if (likely(dqp))
		dispatch_owned(pq, dqp, &packet, redirected ? frame->hash.usr : pq->index);
	else
		dispatch_unowned(pq, frame, &packet);
}

static bool take_burst(struct port_queue *pq, struct rte_mbuf **frames, uint32_t count,
		       bool redirected)
{
	struct transport *transport = &pq->transport;

	if (!count)
		return false;
	/* An RNR wait counts from now, which must not be before its NAK was sent. */
	transport->now = monotonic_ns();
	for (uint32_t i = 0; i < count; i++) {
		if (!redirected) {
			transport_count(transport, COUNTER_rx_packets);
			transport->counters[COUNTER_rx_bytes] += frames[i]->pkt_len;
		}
		dispatch(pq, frames[i], redirected);
	}
	transport_flush_writes(transport);
	rte_pktmbuf_free_bulk(frames, count);
	return true;
}

static bool receive_loopback(struct port_queue *pq)
{
	struct frame_queue *queue = &pq->transport.to_self;
	uint32_t count = queue->count;
	uint32_t passed;

	count += rte_ring_sc_dequeue_burst(pq->loopback, (void **)queue->frames + count,
					   TX_BATCH - count, NULL);
	queue->count = 0;
	passed = port_loop_back(pq->device->port, pq->index, queue->frames, count, TX_BATCH);
	return take_burst(pq, queue->frames, passed, false) || count;
}

static bool receive_from_port(struct port_queue *pq)
{
	struct rte_mbuf *frames[RECEIVE_BURST];
	uint32_t count;

	atomic_store_explicit(&pq->in_port, true, memory_order_relaxed);
	count = port_receive(pq->device->port, pq->index, frames, RECEIVE_BURST);
	atomic_store_explicit(&pq->in_port, false, memory_order_release);
	if (!take_burst(pq, frames, count, false))
		return false;
	waiter_note_frames(pq->waiter, count, pq->transport.now);
	return true;
}

static bool receive_redirected(struct port_queue *pq)
{
	struct rte_mbuf *frames[RECEIVE_BURST];
	const uint32_t count =
		rte_ring_sc_dequeue_burst(pq->rx_redirect, (void **)frames, RECEIVE_BURST, NULL);

	pq->redirects_taken += count;
	return take_burst(pq, frames, count, true);
}

bool port_queue_receive(struct port_queue *pq, uint64_t now, bool polls_port)
{
	bool worked;

	pq->transport.now = RTE_MAX(pq->transport.now, now);
	worked = receive_loopback(pq);
	if (polls_port && port_queue_is_direct(pq))
		worked |= receive_from_port(pq);
	return receive_redirected(pq) || worked;
}

void port_queue_doorbell(struct port_queue *pq, const struct client *client, uint32_t qpn)
{
	struct dp_qp *dqp = find_qp(pq, qpn);

	/* The QP may have been destroyed since it rang. */
	if (dqp && dqp->pq == pq && dqp->client == client) {
		qp_doorbell(&dqp->qp);
		port_queue_schedule(dqp);
	}
}
