/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/port_queue.h"

#include <rte_ring.h>
#include <stdlib.h>

#include "control/device.h"
#include "datapath/capture.h"
#include "datapath/impair.h"

#define HANDOVER_SLOTS 4096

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
	return !station_has_port_queue(station) ||
	       port_prepare_sleep(station->device->port, station->worker->index);
}

void station_resume(struct station *station)
{
	if (station_has_port_queue(station))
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

static void schedule_qp(struct qp *qp)
{
	station_schedule(container_of(qp, struct hosted_qp, qp));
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

	wake_fd = station_has_port_queue(station) ? port_wake_fd(device->port, worker->index) : -1;
	if (!station->handed_in || !station->handed_out || lane_init(&station->lane, pools) ||
	    (wake_fd >= 0 && worker_watch(worker, wake_fd))) {
		station_destroy(station);
		return NULL;
	}
	station->lane.on_ready = schedule_qp;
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
