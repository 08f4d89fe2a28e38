/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/port_queue.h"

#include <rte_ring.h>
#include <stdlib.h>

#include "control/device.h"
#include "datapath/capture.h"
#include "datapath/impair.h"

#define HANDOVER_SLOTS 4096

bool port_queue_inject(struct port_queue *pq, struct rte_mbuf *frame, bool local)
{
	struct port_queue *gateway = pq->gateway;

	frame->port = CAPTURE_UNSEEN;
	if (rte_ring_enqueue(local ? gateway->handed_in : gateway->handed_out, frame) != 0) {
		rte_pktmbuf_free(frame);
		return false;
	}
	worker_wake(gateway->worker);
	return true;
}

bool port_queue_is_held_up(const struct port_queue *pq)
{
	return pq->transport.to_port.count || !TAILQ_EMPTY(&pq->ready);
}

uint64_t port_queue_deadline(const struct port_queue *pq)
{
	return unlikely(pq->impaired) ? impair_deadline(pq) : UINT64_MAX;
}

bool port_queue_prepare_sleep(struct port_queue *pq)
{
	return !port_queue_is_direct(pq) || port_prepare_sleep(pq->device->port, pq->worker->index);
}

void port_queue_resume(struct port_queue *pq)
{
	if (port_queue_is_direct(pq))
		port_resume(pq->device->port, pq->worker->index);
}

size_t port_queue_memory(void)
{
	return 2 * (size_t)rte_ring_get_memsize(HANDOVER_SLOTS);
}

static struct rte_ring *create_ring(const struct port_queue *pq, const char *purpose)
{
	char name[RTE_RING_NAMESIZE];

	snprintf(name, sizeof(name), "uroce_%s_%u_%u", purpose, pq->device->index,
		 pq->worker->index);
	return rte_ring_create(name, HANDOVER_SLOTS, SOCKET_ID_ANY, RING_F_SC_DEQ);
}

static void schedule_qp(struct qp *qp)
{
	port_queue_schedule(container_of(qp, struct hosted_qp, qp));
}

struct port_queue *port_queue_create(struct device *device, struct worker *worker,
				     const struct pools *pools)
{
	const unsigned int queues = port_abilities(device->port)->queues;
	struct port_queue *pq = aligned_alloc(alignof(struct port_queue), sizeof(*pq));
	int wake_fd;

	if (!pq)
		return NULL;
	*pq = (struct port_queue){.device = device, .worker = worker};
	pq->gateway = worker->index < queues ? pq : device->queues[worker->index % queues];
	pq->handed_in = create_ring(pq, "in");
	pq->handed_out = create_ring(pq, "out");
	TAILQ_INIT(&pq->ready);

	wake_fd = port_queue_is_direct(pq) ? port_wake_fd(device->port, worker->index) : -1;
	if (!pq->handed_in || !pq->handed_out || transport_init(&pq->transport, pools) ||
	    (wake_fd >= 0 && worker_watch(worker, wake_fd))) {
		port_queue_destroy(pq);
		return NULL;
	}
	pq->transport.on_ready = schedule_qp;
	/* An engine inside a program may end with it at any moment, and must owe no ACK then. */
	pq->transport.delays_acks = worker->drive == DRIVE_THREAD && !worker->busy_poll;
	worker->queues[worker->queue_count++] = pq;
	return pq;
}

static void destroy_ring(struct rte_ring *ring)
{
	void *frame;

	while (ring && rte_ring_dequeue(ring, &frame) == 0)
		rte_pktmbuf_free(frame);
	rte_ring_free(ring);
}

void port_queue_destroy(struct port_queue *pq)
{
	destroy_ring(pq->handed_in);
	destroy_ring(pq->handed_out);
	transport_fini(&pq->transport);
	free(pq);
}
