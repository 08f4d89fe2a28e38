/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/port_queue.h"

#include <rte_ring.h>
#include <stdlib.h>

#include "net/port.h"

bool port_queue_inject(struct port_queue *pq, struct rte_mbuf *frame, bool local)
{
	struct port_queue *tx_queue = pq->tx_queue;

	if (rte_ring_enqueue(local ? tx_queue->loopback : tx_queue->tx_redirect, frame) != 0) {
		rte_pktmbuf_free(frame);
		return false;
	}
	waiter_wake(tx_queue->waiter);
	return true;
}

size_t port_queue_memory(void)
{
	return 3 * (size_t)rte_ring_get_memsize(REDIRECT_SLOTS);
}

static struct rte_ring *create_ring(const struct port_queue *pq, const char *purpose)
{
	char name[RTE_RING_NAMESIZE];

	snprintf(name, sizeof(name), "uroce_%s_%u_%u", purpose, pq->device->index, pq->index);
	return rte_ring_create(name, REDIRECT_SLOTS, SOCKET_ID_ANY, RING_F_SC_DEQ);
}

static void schedule_qp(struct peer_share *share)
{
	port_queue_schedule(container_of(share, struct dp_qp, qp.share));
}

struct port_queue *port_queue_create(struct dp_device *device, struct waiter *waiter,
				     struct wheel *wheel, const struct pools *pools)
{
	const unsigned int index = device->queue_count;
	const unsigned int queues = port_abilities(device->port)->queues;
	struct port_queue *pq = aligned_alloc(alignof(struct port_queue), sizeof(*pq));
	int wake_fd;

	if (!pq)
		return NULL;
	*pq = (struct port_queue){
		.device = device, .index = index, .waiter = waiter, .wheel = wheel};
	pq->tx_queue = index < queues ? pq : device->queues[index % queues];
	pq->rx_redirect = create_ring(pq, "in");
	pq->tx_redirect = create_ring(pq, "out");
	pq->loopback = create_ring(pq, "loop");
	TAILQ_INIT(&pq->ready);

	wake_fd = port_queue_is_direct(pq) ? port_wake_fd(device->port, index) : -1;
	if (!pq->rx_redirect || !pq->tx_redirect || !pq->loopback ||
	    transport_init(&pq->transport, pools) ||
	    (wake_fd >= 0 && waiter_watch(waiter, wake_fd, NULL))) {
		port_queue_destroy(pq);
		return NULL;
	}
	pq->transport.on_ready = schedule_qp;
	device->queues[device->queue_count++] = pq;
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
	destroy_ring(pq->rx_redirect);
	destroy_ring(pq->tx_redirect);
	destroy_ring(pq->loopback);
	transport_fini(&pq->transport);
	free(pq);
}
