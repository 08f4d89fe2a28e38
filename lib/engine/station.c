/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/station.h"

#include <rte_prefetch.h>
#include <rte_ring.h>
#include <stdlib.h>

#include "engine/capture.h"
#include "engine/device.h"
#include "engine/gsi.h"
#include "engine/impair.h"
#include "engine/multicast.h"
#include "mem/mapping.h"

#define RECEIVE_BURST 32
#define HANDOVER_SLOTS 4096
/* The most frames that one QP makes before the next has its turn. */
#define TURN_FRAMES 32U
/* Turns that make no frame, such as those after an ACK, are bounded too. */
#define ROUND_TURNS 256
/* Gaps are repaired one a round trip, to which waking from sleep would add half as much again. */
#define REPAIR_POLL_NS 60000
/* So many frames with no pause and no post are a stream, whose sender should not have to wake us.
 */
#define STREAM_FRAMES 512
#define STREAM_PAUSE_NS 500000
#define STREAM_POLL_NS 150000
#define STALL_NS 500000000

static bool has_port_queue(const struct station *station)
{
	return station->gateway == station;
}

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
	if (station->streamed >= STREAM_FRAMES)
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
	if (has_port_queue(station))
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

void station_expire(struct timer *timer)
{
	struct hosted_qp *hosted = container_of(timer, struct hosted_qp, timer);

	qp_expire(&hosted->qp);
	station_schedule(hosted);
}

static void unschedule(struct hosted_qp *hosted)
{
	if (hosted->ready)
		TAILQ_REMOVE(&hosted->station->ready, hosted, ready_link);
	hosted->ready = false;
}

void station_forget(struct hosted_qp *hosted)
{
	unschedule(hosted);
	timer_cancel(&hosted->timer);
}

static uint16_t transmit(struct station *station, struct rte_mbuf **frames, uint16_t count)
{
	struct tap *tap = station->tap;
	uint16_t taken;

	if (likely(!tap))
		return port_transmit(station->device->port, station->worker->index, frames, count);
	capture_offered(tap, frames, count);
	taken = port_transmit(station->device->port, station->worker->index, frames, count);
	capture_taken(tap, taken);
	return taken;
}

/* The program may have freed the payload. The frame counts as lost, and its request will fail. */
static void drop_revoked(struct lane *lane)
{
	struct frame_queue *queue = &lane->to_port;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < queue->count; i++) {
		struct rte_mbuf *frame = queue->frames[i];

		if (frame->next && source_is_revoked(frame->next)) {
			lane_count(lane, COUNTER_tx_deregistered);
			rte_pktmbuf_free(frame);
		} else {
			queue->frames[kept++] = frame;
		}
	}
	queue->count = kept;
}

/* A port that is stuck, as behind a frozen peer, must not keep QPs from timing out or flushing. */
static void drop_if_stalled(struct station *station, bool moved)
{
	struct lane *lane = &station->lane;

	if (moved || !station->refused_since) {
		station->refused_since = moved ? 0 : lane->now;
	} else if (lane->now - station->refused_since > STALL_NS) {
		lane->counters[COUNTER_tx_port_stalled] += lane->to_port.count;
		rte_pktmbuf_free_bulk(lane->to_port.frames, lane->to_port.count);
		lane->to_port.count = 0;
	}
}

/* What the port does not take stays in the lane, and holds the QPs back. */
static bool flush_frames(struct station *station)
{
	struct frame_queue *queue = &station->lane.to_port;
	uint32_t taken;

	if (!queue->count)
		return false;
	if (has_port_queue(station)) {
		drop_revoked(&station->lane);
		taken = transmit(station, queue->frames, (uint16_t)queue->count);
	} else {
		taken = rte_ring_enqueue_burst(station->gateway->handed_out, (void **)queue->frames,
					       queue->count, NULL);
		worker_wake(station->gateway->worker);
	}
	queue->count -= taken;
	memmove(queue->frames, queue->frames + taken, queue->count * sizeof(struct rte_mbuf *));
	drop_if_stalled(station, taken > 0);
	return taken > 0;
}

/* Frames are impaired once, by the station whose port queue they leave on. */
static bool flush_impaired_frames(struct station *station)
{
	bool worked;

	drop_revoked(&station->lane);
	worked = has_port_queue(station) && impair_outgoing(station);
	worked |= flush_frames(station);
	impair_outgoing_settle(station);
	return worked;
}

/* Leaves half the room, so that other workers' frames can't shut out our own QPs. */
static void collect_handed_frames(struct station *station)
{
	struct frame_queue *queue = &station->lane.to_port;

	queue->count += rte_ring_sc_dequeue_burst(station->handed_out,
						  (void **)queue->frames + queue->count,
						  (LANE_FRAMES - queue->count) / 2, NULL);
}

/* Returns false if the QP wanted to go on but could do nothing. */
static bool take_turn(struct station *station, struct hosted_qp *hosted)
{
	struct qp *qp = &hosted->qp;
	const uint64_t frames_before = station->lane.counters[COUNTER_tx_packets];
	const uint64_t payload_before = lane_payload_sent(&station->lane);
	const uint32_t completed_before = qp->sq.completed;
	const bool again = qp_transmit(qp, RTE_MIN(lane_room(&station->lane), TURN_FRAMES));
	const uint64_t deadline = qp_deadline(qp);

	hosted->meter.bytes.sent += lane_payload_sent(&station->lane) - payload_before;
	meter_tick(&hosted->meter, station->lane.now);
	unschedule(hosted);
	if (again)
		station_schedule(hosted);
	if (deadline)
		wheel_set(&station->worker->wheel, &hosted->timer, deadline);
	return !again || station->lane.counters[COUNTER_tx_packets] != frames_before ||
	       qp->sq.completed != completed_before;
}

bool station_transmit(struct station *station)
{
	const struct hosted_qp *first_starved = NULL;
	bool worked = false;

	collect_handed_frames(station);
	for (unsigned int turn = 0; turn < ROUND_TURNS; turn++) {
		struct hosted_qp *hosted = TAILQ_FIRST(&station->ready);

		if (!hosted || hosted == first_starved || station->lane.urgent ||
		    lane_room(&station->lane) < TURN_FRAMES / 2)
			break;
		if (take_turn(station, hosted))
			worked = true;
		else if (!first_starved)
			first_starved = hosted;
	}
	if (unlikely(station->lane.urgent))
		worker_poll_until(station->worker, station->lane.now + REPAIR_POLL_NS);
	station->lane.urgent = false;
	worked |= unlikely(station->impaired) ? flush_impaired_frames(station)
					      : flush_frames(station);
	lane_notify(&station->lane);
	return worked;
}

bool station_inject(struct station *station, struct rte_mbuf *frame, bool local)
{
	struct station *gateway = station->gateway;

	frame->port = CAPTURE_UNSEEN;
	if (rte_ring_enqueue(local ? gateway->handed_in : gateway->handed_out, frame) != 0) {
		rte_pktmbuf_free(frame);
		return false;
	}
	worker_wake(gateway->worker);
	return true;
}

bool station_is_held_up(const struct station *station)
{
	return station->lane.to_port.count || !TAILQ_EMPTY(&station->ready);
}

uint64_t station_deadline(const struct station *station)
{
	return unlikely(station->impaired) ? impair_deadline(station) : UINT64_MAX;
}

bool station_prepare_sleep(struct station *station)
{
	return !has_port_queue(station) ||
	       port_prepare_sleep(station->device->port, station->worker->index);
}

void station_resume(struct station *station)
{
	if (has_port_queue(station))
		port_resume(station->device->port, station->worker->index);
}

size_t station_memory(void)
{
	return 2 * (size_t)rte_ring_get_memsize(HANDOVER_SLOTS);
}

static struct rte_ring *create_ring(const struct station *station, const char *purpose)
{
	char name[RTE_RING_NAMESIZE];

	snprintf(name, sizeof(name), "uroce_%s_%u_%u", purpose, station->device->index,
		 station->worker->index);
	return rte_ring_create(name, HANDOVER_SLOTS, SOCKET_ID_ANY, RING_F_SC_DEQ);
}

struct station *station_create(struct device *device, struct worker *worker,
			       const struct pools *pools)
{
	const unsigned int queues = port_abilities(device->port)->queues;
	struct station *station = aligned_alloc(alignof(struct station), sizeof(*station));
	int wake_fd;

	if (!station)
		return NULL;
	*station = (struct station){.device = device, .worker = worker};
	station->gateway =
		worker->index < queues ? station : device->stations[worker->index % queues];
	station->handed_in = create_ring(station, "in");
	station->handed_out = create_ring(station, "out");
	TAILQ_INIT(&station->ready);

	wake_fd = has_port_queue(station) ? port_wake_fd(device->port, worker->index) : -1;
	if (!station->handed_in || !station->handed_out || lane_init(&station->lane, pools) ||
	    (wake_fd >= 0 && worker_watch(worker, wake_fd))) {
		station_destroy(station);
		return NULL;
	}
	/* An engine inside a program may end with it at any moment, and must owe no ACK then. */
	station->lane.delays_acks = worker->drive == DRIVE_THREAD && !worker->busy_poll;
	worker->stations[worker->station_count++] = station;
	return station;
}

static void destroy_ring(struct rte_ring *ring)
{
	void *frame;

	while (ring && rte_ring_dequeue(ring, &frame) == 0)
		rte_pktmbuf_free(frame);
	rte_ring_free(ring);
}

void station_destroy(struct station *station)
{
	destroy_ring(station->handed_in);
	destroy_ring(station->handed_out);
	lane_fini(&station->lane);
	free(station);
}
