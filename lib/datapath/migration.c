/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/migration.h"

#include <event2/event.h>
#include <rte_ring.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "datapath/worker.h"
#include "net/port.h"

#define REQUEST_SLOTS 1024
#define REQUEST_BURST 256
#define PATIENCE_NS 1000000ULL
#define BACKOFF_MAX 12

struct move {
	uint32_t qpn;
	uint32_t to;
};

struct migration {
	struct rte_ring *requests; /* of struct move */
	int wake_fd;
	struct event *readable;
	void (*asked)(void *arg);
	void *arg;
};

/* The moves of a burst that are between one pair of workers. */
struct transfer {
	struct port_queue *from, *to;
	const struct move *moves, *end;
	bool counted;
	uint64_t drained_at; /* `from->redirects_taken` once it has taken all that `to` gave it */
	bool done;
};

/*
 * What a QP sends from its new worker may overtake what the old one has queued. RC recovers from
 * that, but UC would lose a message. UD has no single flow.
 */
static bool may_move(const struct dp_qp *dqp)
{
	const struct qp *qp = &dqp->qp;

	return !qp->path.local && qp_can_move(qp) &&
	       (qp->type == IBV_QPT_UC ? !dqp->meter.bytes.sent : qp->type != IBV_QPT_UD);
}

/*
 * Between two uroce hosts a QP's packets follow its worker, so ends that moved at once would only
 * swap places. The one with the lower number goes first, and both wait longer each time.
 */
static uint64_t patience(const struct dp_qp *dqp)
{
	const uint64_t ns = PATIENCE_NS << dqp->arrival.backoff;

	return dqp->qpn < dqp->qp.attr.dest_qp_num ? ns - PATIENCE_NS : 4 * ns;
}

void migration_note(struct dp_qp *dqp, const struct packet *packet, unsigned int queue)
{
	const struct port_queue *pq = dqp->pq;
	const struct migration *migration = pq->device->migration;
	const struct move move = {dqp->qpn, queue};
	struct arrival *arrival = &dqp->arrival;

	if (!migration || !ip_equal(&packet->src, &dqp->qp.path.dst))
		return;
	if (arrival->queue != queue) {
		arrival->queue = (uint8_t)queue;
		arrival->since = pq->transport.now;
	}
	if (queue == pq->index || pq->transport.now - arrival->since < patience(dqp) ||
	    !may_move(dqp) ||
	    rte_ring_enqueue_elem(migration->requests, (void *)&move, sizeof(move)) != 0)
		return;
	arrival->since = pq->transport.now;
	arrival->backoff += arrival->backoff < BACKOFF_MAX;
	eventfd_write(migration->wake_fd, 1);
}

/* NULL if the QP has gone, or has moved there already. */
static struct dp_qp *qp_of(const struct dp_device *device, const struct move *move)
{
	struct dp_qp *dqp = id_table_get(&device->qps, move->qpn);

	return dqp && dqp->qpn == move->qpn && dqp->pq->index != move->to ? dqp : NULL;
}

/* The client rings the new worker from now on, and qp_doorbell() stands in for a ring of the old.
 */
static void move_qp(struct dp_qp *dqp, struct port_queue *to)
{
	if (!may_move(dqp) || !qp_move(&dqp->qp, &to->transport))
		return;
	port_queue_forget(dqp);
	dqp->pq->qp_count--;
	dqp->pq = to;
	to->qp_count++;
	atomic_store(&dqp->qp.sq.shared->worker, to->index);
	qp_doorbell(&dqp->qp);
	port_queue_schedule(dqp);
	transport_count(&to->transport, COUNTER_qp_moves);
}

/* For a ring's consumer. Unlike rte_ring_count(), this reads the producers' index atomically. */
static unsigned int count_waiting(struct rte_ring *ring)
{
	unsigned int count;

	rte_ring_sc_dequeue_burst(ring, &(void *){NULL}, 0, &count);
	return count;
}

/* On the old worker. Frames that it has yet to take from the new one would arrive out of order. */
static void move_if_drained(void *arg)
{
	struct transfer *transfer = arg;
	struct port_queue *from = transfer->from;

	if (!transfer->counted)
		transfer->drained_at = from->redirects_taken + count_waiting(from->rx_redirect);
	transfer->counted = true;
	transfer->done = from->redirects_taken >= transfer->drained_at;
	for (const struct move *move = transfer->moves; transfer->done && move < transfer->end;
	     move++) {
		struct dp_qp *dqp = qp_of(from->device, move);

		if (dqp && dqp->pq == from && move->to == transfer->to->index &&
		    dqp->arrival.queue == move->to)
			move_qp(dqp, transfer->to);
	}
}

/* On the new worker, which receives nothing meanwhile. The old one runs a round between calls. */
static void await_old_worker(void *arg)
{
	struct transfer *transfer = arg;

	for (unsigned int i = 0; !transfer->done && i < REDIRECT_SLOTS / RECEIVE_BURST + 2; i++)
		if (!worker_try_call(transfer->from->worker, move_if_drained, transfer))
			return;
}

/* A QP whose move fails asks again. */
void migration_run(struct dp_device *device)
{
	const struct migration *migration = device->migration;
	bool tried[LIMIT_WORKERS][LIMIT_WORKERS] = {0};
	struct move moves[REQUEST_BURST];
	const struct move *end =
		moves + rte_ring_sc_dequeue_burst_elem(migration->requests, moves, sizeof(*moves),
						       REQUEST_BURST, NULL);

	for (const struct move *move = moves; move < end; move++) {
		const struct dp_qp *dqp = qp_of(device, move);
		struct transfer transfer = {
			.to = device->queues[move->to], .moves = move, .end = end};

		if (!dqp || tried[dqp->pq->index][move->to])
			continue;
		transfer.from = dqp->pq;
		tried[transfer.from->index][move->to] = true;
		worker_try_call(transfer.to->worker, await_old_worker, &transfer);
	}
	if (end == moves + REQUEST_BURST)
		eventfd_write(migration->wake_fd, 1);
}

static void take_signal(evutil_socket_t fd, short what __rte_unused, void *arg)
{
	const struct migration *migration = arg;

	eventfd_read(fd, &(eventfd_t){0});
	migration->asked(migration->arg);
}

size_t migration_memory(void)
{
	return (size_t)rte_ring_get_memsize_elem(sizeof(struct move), REQUEST_SLOTS);
}

int migration_open(struct dp_device *device, struct event_base *events, void (*asked)(void *arg),
		   void *arg)
{
	char name[RTE_RING_NAMESIZE];
	struct migration *self;

	if (device->queue_count == 1 || port_abilities(device->port)->queues < device->queue_count)
		return 0;
	self = device->migration = malloc(sizeof(*self));
	if (!self)
		return -ENOMEM;
	snprintf(name, sizeof(name), "uroce_moves_%u", device->index);
	*self = (struct migration){
		.requests = rte_ring_create_elem(name, sizeof(struct move), REQUEST_SLOTS,
						 SOCKET_ID_ANY, RING_F_SC_DEQ),
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.asked = asked,
		.arg = arg,
	};
	if (!self->requests || self->wake_fd < 0)
		return -ENOMEM;
	self->readable = event_new(events, self->wake_fd, EV_READ | EV_PERSIST, take_signal, self);
	return self->readable && event_add(self->readable, NULL) == 0 ? 0 : -ENOMEM;
}

void migration_close(struct dp_device *device)
{
	struct migration *self = device->migration;

	if (!self)
		return;
	if (self->readable)
		event_free(self->readable);
	if (self->wake_fd >= 0)
		close(self->wake_fd);
	rte_ring_free(self->requests);
	free(self);
}
