/* SPDX-License-Identifier: BSD-3-Clause */
/* Bringing frames and doorbells to a station's QPs. */
#include <rte_prefetch.h>
#include <rte_ring.h>

#include "control/device.h"
#include "control/multicast.h"
#include "datapath/capture.h"
#include "datapath/gsi.h"
#include "datapath/impair.h"
#include "datapath/port_queue.h"

#define RECEIVE_BURST 64
/* So many frames with no pause and no post are a stream, whose sender should not have to wake us.
 */
#define STREAM_FRAMES 512
#define STREAM_PAUSE_NS 500000
#define STREAM_POLL_NS 150000

/* Among thousands, a QP is not in the cache, and its lines had better be missed all at once. */
static void prefetch_qp(const struct hosted_qp *hosted)
{
	for (size_t at = 0; at < offsetof(struct hosted_qp, qp.responder.receive.sges);
	     at += CACHE_LINE)
		rte_prefetch0((const uint8_t *)hosted + at);
}

static struct hosted_qp *find_qp(struct station *station, uint32_t qpn)
{
	struct hosted_qp *hosted = directory_get(&station->device->qps, qpn);

	if (hosted && qpn != station->last_found)
		prefetch_qp(hosted);
	station->last_found = qpn;
	return hosted && hosted->qpn == qpn ? hosted : NULL;
}

/* The other station takes a reference of its own. */
static void hand_over(struct station *from, struct station *to, struct rte_mbuf *frame)
{
	rte_mbuf_refcnt_update(frame, 1);
	if (rte_ring_enqueue(to->handed_in, frame) == 0) {
		worker_wake(to->worker);
	} else {
		rte_mbuf_refcnt_update(frame, -1);
		lane_count(&from->lane, COUNTER_rx_queue_full);
	}
}

/* Members may be on any worker, so each gets the frame. */
static void dispatch_multicast(struct station *station, struct rte_mbuf *frame,
			       const struct packet *packet, bool handed)
{
	const struct device *device = station->device;

	if (!lane_verify(&station->lane, packet))
		return;
	for (unsigned int i = 0; !handed && i < device->station_count; i++) {
		if (device->stations[i] != station)
			hand_over(station, device->stations[i], frame);
	}
	multicast_deliver(station, packet);
}

static void dispatch_unowned(struct station *station, const struct rte_mbuf *frame,
			     const struct packet *packet)
{
	struct lane *lane = &station->lane;
	const int gid_index = link_find_gid(&lane->link, &packet->dst, packet->vlan_tci);

	if (gid_index < 0)
		lane_count(lane, COUNTER_rx_wrong_address);
	else if (packet->headers.dest_qpn == GSI_QPN)
		gsi_receive(station, frame, packet, (uint8_t)gid_index);
	else
		lane_count(lane, COUNTER_rx_unknown_qp);
}

static void dispatch_owned(struct hosted_qp *hosted, const struct packet *packet)
{
	struct lane *lane = &hosted->station->lane;

	/* A connected QP checks both addresses itself. */
	if (hosted->qp.type == IBV_QPT_UD &&
	    link_find_gid(&lane->link, &packet->dst, packet->vlan_tci) < 0) {
		lane_count(lane, COUNTER_rx_wrong_address);
		return;
	}
	station_deliver(hosted, packet);
}

/* The owner checks the ICRC, so that the work of summing is spread with the QPs. */
static void dispatch(struct station *station, struct rte_mbuf *frame, bool handed)
{
	struct hosted_qp *hosted;
	struct packet packet;

	if (unlikely(!lane_parse(&station->lane, frame, &packet)))
		return;
	hosted = find_qp(station, packet.headers.dest_qpn);

	if (unlikely(ip_is_multicast(&packet.dst)))
		dispatch_multicast(station, frame, &packet, handed);
	else if (hosted && hosted->station != station)
		hand_over(station, hosted->station, frame);
	else if (unlikely(!lane_verify(&station->lane, &packet)))
		return;
	else if (likely(hosted))
		dispatch_owned(hosted, &packet);
	else
		dispatch_unowned(station, frame, &packet);
}

static bool take_burst(struct station *station, struct rte_mbuf **frames, uint32_t count,
		       bool handed)
{
	struct lane *lane = &station->lane;

	if (!count)
		return false;
	if (unlikely(station->tap))
		capture_received(station->tap, frames, count, handed);
	/* An RNR wait counts from now, which must not be before its NAK was sent. */
	lane->now = monotonic_ns();
	station->bursts++;
	for (uint32_t i = 0; i < count; i++) {
		if (!handed) {
			lane_count(lane, COUNTER_rx_packets);
			lane->counters[COUNTER_rx_bytes] += frames[i]->pkt_len;
		}
		dispatch(station, frames[i], handed);
	}
	lane_settle(lane);
	rte_pktmbuf_free_bulk(frames, count);
	return true;
}

static void follow_stream(struct station *station, uint32_t frames)
{
	const uint64_t now = station->lane.now;

	if (now - station->streamed_at > STREAM_PAUSE_NS)
		station->streamed = 0;
	station->streamed += frames;
	station->streamed_at = now;
	if (station->streamed >= STREAM_FRAMES && station->worker->cpu_count > 1)
		worker_poll_until(station->worker, monotonic_ns() + STREAM_POLL_NS);
}

/* These three count it as work even if an impairment swallows a whole burst: more may wait. */
static bool receive_turning(struct station *station)
{
	struct frame_queue *queue = &station->lane.to_self;
	bool worked = queue->count > 0;

	if (unlikely(station->impaired))
		impair_turning(station);
	worked |= take_burst(station, queue->frames, queue->count, false);
	queue->count = 0;
	return worked;
}

static bool receive_from_port(struct station *station)
{
	struct rte_mbuf *frames[RECEIVE_BURST];
	const uint32_t arrived =
		port_receive(station->device->port, station->worker->index, frames, RECEIVE_BURST);
	uint32_t count = arrived;
	bool worked;

	if (unlikely(station->impaired))
		count = impair_incoming(station, frames, count, RECEIVE_BURST);
	worked = take_burst(station, frames, count, false);
	if (arrived)
		follow_stream(station, arrived);
	return worked || arrived;
}

static bool receive_handed(struct station *station)
{
	struct rte_mbuf *frames[RECEIVE_BURST];
	uint32_t count =
		rte_ring_sc_dequeue_burst(station->handed_in, (void **)frames, RECEIVE_BURST, NULL);

	if (!count)
		return false;
	if (unlikely(station->impaired))
		count = impair_injected(station, frames, count);
	take_burst(station, frames, count, true);
	return true;
}

bool station_receive(struct station *station, uint64_t now)
{
	bool worked;

	station->lane.now = RTE_MAX(station->lane.now, now);
	worked = receive_turning(station);
	if (station_has_port_queue(station))
		worked |= receive_from_port(station);
	return receive_handed(station) || worked;
}

void station_doorbell(struct station *station, const struct client *client, uint32_t qpn)
{
	struct hosted_qp *hosted = find_qp(station, qpn);

	station->streamed = 0;
	/* The QP may have been destroyed since it rang. */
	if (hosted && hosted->object.client == client && hosted->station == station) {
		qp_doorbell(&hosted->qp);
		station_schedule(hosted);
	}
}
