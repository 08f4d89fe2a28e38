/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One worker's share of one device: the QPs that it owns there, and a queue of the port if there
 * are enough to go round. A frame that reaches the wrong worker, or that must leave by another's
 * queue, is handed over through a ring.
 */
#pragma once

#include "control/object.h"
#include "datapath/meter.h"
#include "datapath/worker.h"
#include "transport/qp.h"

struct device;
struct impairers;
struct membership;
struct rte_ring;
struct tap;

struct hosted_qp {
	/* Any worker may read these three, so they stay apart from what the owner writes. */
	struct object object;
	struct port_queue *pq;
	uint32_t qpn;

	struct object *uses[6]; /* its domain, queues and segments; the control thread's */

	alignas(CACHE_LINE) TAILQ_ENTRY(hosted_qp) ready_link;
	bool ready;
	struct meter meter; /* what each turn touches of it shares this line */
	struct timer timer;
	struct qp qp;
};

struct port_queue {
	struct device *device;
	struct worker *worker;
	struct port_queue *gateway; /* whose port queue it transmits on: itself if it has one */
	struct rte_ring *handed_in;
	struct rte_ring *handed_out;
	unsigned int qp_count; /* the control thread's */

	alignas(CACHE_LINE) TAILQ_HEAD(, hosted_qp) ready;
	LIST_HEAD(, membership) memberships;
	struct tap *tap;	/* while the device is being captured */
	uint64_t refused_since; /* when the port stopped taking frames, or 0 */
	uint64_t bursts;	/* received */
	uint64_t streamed;	/* frames from the port since the last pause or post */
	uint64_t streamed_at;
	uint32_t last_found; /* a QP number */
	bool impaired;
	struct impairers *impairers;
	struct transport transport;
};

static inline bool port_queue_is_direct(const struct port_queue *pq)
{
	return pq->gateway == pq;
}

/* How much of DPDK's memory a port queue takes. */
size_t port_queue_memory(void);

/* The device's earlier port queues must exist. Returns NULL when out of memory. */
struct port_queue *port_queue_create(struct device *device, struct worker *worker,
				     const struct pools *pools);
void port_queue_destroy(struct port_queue *pq);

/* From any thread: sends a frame from outside a context. Frees it and returns false if it can't. */
bool port_queue_inject(struct port_queue *pq, struct rte_mbuf *frame, bool local);

/* The rest is for the port queue's worker. The first two return true if they did any work. */

bool port_queue_receive(struct port_queue *pq, uint64_t now);
bool port_queue_transmit(struct port_queue *pq);
void port_queue_doorbell(struct port_queue *pq, const struct client *client, uint32_t qpn);
void port_queue_expire(struct timer *timer);

/* Gives the QP a turn in the next port_queue_transmit(). */
static inline void port_queue_schedule(struct hosted_qp *hosted)
{
	if (!hosted->ready)
		TAILQ_INSERT_TAIL(&hosted->pq->ready, hosted, ready_link);
	hosted->ready = true;
}

static inline void port_queue_deliver(struct hosted_qp *hosted, const struct packet *packet)
{
	hosted->meter.bytes.received += packet->payload_len;
	qp_receive(&hosted->qp, packet);
	port_queue_schedule(hosted);
}

void port_queue_forget(struct hosted_qp *hosted);

/* True if it has work that must wait for something that won't signal. */
bool port_queue_is_held_up(const struct port_queue *pq);

/* When it next has work that is not on a timer, or UINT64_MAX. */
uint64_t port_queue_deadline(const struct port_queue *pq);

/* As port_prepare_sleep() and port_resume(). */
bool port_queue_prepare_sleep(struct port_queue *pq);
void port_queue_resume(struct port_queue *pq);
