/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One worker's part of one device: the QPs that it owns there, and a queue of the port if that
 * has enough. A frame that reaches the wrong worker, or that must leave by another's
 * queue, is redirected through a ring.
 */
#pragma once

#include "datapath/device.h"
#include "datapath/qp.h"
#include "datapath/wait.h"

#define RECEIVE_BURST 64
#define REDIRECT_SLOTS 4096

struct rte_ring;
struct worker;

struct port_queue {
	struct dp_device *device;
	unsigned int index; /* the worker's, which is also that of its queue on the port */
	struct worker *worker;
	struct waiter *waiter;
	struct wheel *wheel;
	struct port_queue *tx_queue;  /* Itself, unless the port has too few queues. */
	struct rte_ring *rx_redirect; /* Frames for our QPs that another worker received. */
	struct rte_ring *tx_redirect; /* Frames that other threads want us to transmit. */
	struct rte_ring *loopback;    /* Frames that other threads send to the device itself. */
	unsigned int qp_count;	      /* Only the control thread uses this. */
	void (*on_first_traffic)(const struct dp_qp *dqp); /* may be NULL */

	alignas(CACHE_LINE) TAILQ_HEAD(, dp_qp) ready;
	LIST_HEAD(, dp_membership) memberships;
	uint64_t refused_since; /* when the port stopped taking frames, or 0 */
	uint64_t writes;	/* received */
	uint64_t redirects_taken;
	uint32_t last_found;  /* The QP number last looked up, whose QP is in the cache. */
	_Atomic bool in_port; /* The worker is in port_receive() or port_transmit(). */
	struct transport transport;
};

static inline bool port_queue_is_direct(const struct port_queue *pq)
{
	return pq->tx_queue == pq;
}

/* How much of DPDK's memory a port queue takes. */
size_t port_queue_memory(void);

/* Adds the device's next port queue. Returns NULL when out of memory. */
struct port_queue *port_queue_create(struct dp_device *device, struct waiter *waiter,
				     struct wheel *wheel, const struct pools *pools);
void port_queue_destroy(struct port_queue *pq);

/* From any thread: sends a frame that no QP made. Frees it and returns false if it can't. */
bool port_queue_inject(struct port_queue *pq, struct rte_mbuf *frame, bool local);

/* The rest is for the port queue's worker. The first two return true if they did any work. */

bool port_queue_receive(struct port_queue *pq, uint64_t now, bool polls_port);
bool port_queue_transmit(struct port_queue *pq);
void port_queue_doorbell(struct port_queue *pq, const struct client *client, uint32_t qpn);
void port_queue_expire(struct timer *timer);

/* Counts what a program may be waiting for: completions, and WRITEs to its memory. */
static inline uint64_t port_queue_results(const struct port_queue *pq)
{
	return pq->transport.completions + pq->writes;
}

/* Has the next port_queue_transmit() serve the QP. */
static inline void port_queue_schedule(struct dp_qp *dqp)
{
	if (!dqp->ready)
		TAILQ_INSERT_TAIL(&dqp->pq->ready, dqp, ready_link);
	dqp->ready = true;
}

static inline void port_queue_deliver(struct dp_qp *dqp, const struct packet *packet)
{
	dqp->meter.bytes.received += packet->payload_len;
	if ((packet->traits & (IS_WRITE | IS_LAST | HAS_IMMEDIATE)) == (IS_WRITE | IS_LAST)) {
		dqp->pq->writes++;
		dqp->pq->waiter->linger.replied = true;
	}
	qp_receive(&dqp->qp, packet);
	port_queue_schedule(dqp);
}

/* Takes the QP off the ready list and the timer wheel. */
void port_queue_forget(struct dp_qp *dqp);
