/* SPDX-License-Identifier: BSD-3-Clause */
/* Giving a station's QPs their turns, and their frames to the port. */
#include <rte_ring.h>

#include "control/device.h"
#include "datapath/capture.h"
#include "datapath/impair.h"
#include "datapath/port_queue.h"
#include "mem/mapping.h"

/* The most frames that one QP makes before the next has its turn. */
#define TURN_FRAMES 64U
/* Turns that make no frame, such as those after an ACK, are bounded too. */
#define ROUND_TURNS 256
#define STALL_NS 500000000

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

/* A capture and an impairment each remember how many of the queue's frames they have seen. */
static void drop_frame(struct station *station, struct rte_mbuf *frame, uint32_t position)
{
	if (station->tap)
		capture_dropped(station->tap, position);
	if (station->impaired)
		impair_dropped(station, position);
	rte_pktmbuf_free(frame);
}

/* The program may have freed the payload. The frame counts as lost, and its request will fail. */
static void drop_revoked(struct station *station)
{
	struct lane *lane = &station->lane;
	struct frame_queue *queue = &lane->to_port;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < queue->count; i++) {
		struct rte_mbuf *frame = queue->frames[i];

		if (frame->next && source_is_revoked(frame->next)) {
			lane_count(lane, COUNTER_tx_deregistered);
			drop_frame(station, frame, kept);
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
		for (uint32_t i = 0; i < lane->to_port.count; i++)
			drop_frame(station, lane->to_port.frames[i], 0);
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
	if (station_has_port_queue(station)) {
		drop_revoked(station);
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

	drop_revoked(station);
	worked = station_has_port_queue(station) && impair_outgoing(station);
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

		if (!hosted || hosted == first_starved ||
		    lane_room(&station->lane) < TURN_FRAMES / 2)
			break;
		if (take_turn(station, hosted))
			worked = true;
		else if (!first_starved)
			first_starved = hosted;
	}
	worked |= unlikely(station->impaired) ? flush_impaired_frames(station)
					      : flush_frames(station);
	lane_notify(&station->lane);
	return worked;
}
