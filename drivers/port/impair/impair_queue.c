/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/impair/impair_queue.h"

#include <stdlib.h>

#include <rte_mbuf.h>

#include "base/clock.h"
#include "net/wrapper.h"

#define BACKLOG_MAX 128

enum stream {
	STREAM_TX,
	STREAM_LOOPBACK,
	STREAM_RX,
	STREAMS,
};

struct impair_queue {
	struct port_wrapper wrapper;
	bool is_on_port;
	uint16_t backlog_count;
	struct rte_mbuf *backlog[BACKLOG_MAX]; /* Impaired frames that the port has yet to take. */
	struct impairer streams[STREAMS];
};

static struct impair_queue *from_wrapper(const struct port_wrapper *wrapper)
{
	return container_of(wrapper, struct impair_queue, wrapper);
}

/* What the port leaves is copied, since the program may deregister the memory that it points to. */
static void flush_backlog(struct impair_queue *self)
{
	const uint16_t count = self->backlog_count;
	const uint16_t taken =
		count ? port_wrapper_transmit(&self->wrapper, self->backlog, count) : 0;

	self->backlog_count = 0;
	for (uint16_t i = taken; i < count; i++) {
		struct rte_mbuf *frame =
			impairer_detach(&self->streams[STREAM_TX], self->backlog[i]);

		if (frame)
			self->backlog[self->backlog_count++] = frame;
	}
}

static uint16_t impair_transmit(struct port_wrapper *wrapper, struct rte_mbuf **frames,
				uint16_t count)
{
	struct impair_queue *self = from_wrapper(wrapper);

	flush_backlog(self);
	if (self->backlog_count)
		return 0;
	count = RTE_MIN(count, BACKLOG_MAX);
	memcpy(self->backlog, frames, count * sizeof(struct rte_mbuf *));
	self->backlog_count = impairer_pass(&self->streams[STREAM_TX], self->backlog, count,
					    BACKLOG_MAX, monotonic_ns());
	flush_backlog(self);
	return count;
}

static uint16_t impair_receive(struct port_wrapper *wrapper, struct rte_mbuf **frames,
			       uint16_t count, uint16_t room)
{
	struct impair_queue *self = from_wrapper(wrapper);

	/* The worker transmits only when it has new frames, and delayed ones may be due. */
	impair_transmit(wrapper, frames, 0);
	return impairer_pass(&self->streams[STREAM_RX], frames, count, room, monotonic_ns());
}

static bool impair_is_blocked(const struct port_wrapper *wrapper)
{
	return from_wrapper(wrapper)->backlog_count > 0;
}

static uint64_t impair_deadline(const struct port_wrapper *wrapper)
{
	const struct impair_queue *self = from_wrapper(wrapper);
	uint64_t deadline = UINT64_MAX;

	for (enum stream i = 0; i < STREAMS; i++)
		if (i != STREAM_TX || !impair_is_blocked(wrapper))
			deadline = RTE_MIN(deadline, impairer_deadline(&self->streams[i]));
	return deadline;
}

static uint16_t impair_loop_back(struct port_wrapper *wrapper, struct rte_mbuf **frames,
				 uint16_t count, uint16_t room)
{
	struct impair_queue *self = from_wrapper(wrapper);
	struct impairer *impairer = &self->streams[STREAM_LOOPBACK];

	if (impairer->impairment->rule_count || impair_is_blocked(wrapper) ||
	    impair_deadline(wrapper) != UINT64_MAX)
		return impairer_pass(impairer, frames, count, room, monotonic_ns());
	port_unwrap(wrapper);
	self->is_on_port = false;
	return count;
}

static const struct port_wrapper_ops impair_ops = {
	.stage = PORT_STAGE_MANGLE,
	.receive = impair_receive,
	.loop_back = impair_loop_back,
	.transmit = impair_transmit,
	.deadline = impair_deadline,
	.is_blocked = impair_is_blocked,
};

struct impair_queue *impair_queue_create(struct port *port, unsigned int queue,
					 struct rte_mempool *copies)
{
	struct impair_queue *self = calloc(1, sizeof(*self));

	if (!self)
		return NULL;
	self->wrapper = (struct port_wrapper){.ops = &impair_ops, .port = port, .queue = queue};
	self->streams[STREAM_TX].direction = DIRECTION_TX;
	self->streams[STREAM_LOOPBACK].direction = DIRECTION_BOTH;
	self->streams[STREAM_RX].direction = DIRECTION_RX;
	for (enum stream i = 0; i < STREAMS; i++)
		self->streams[i].copies = copies;
	return self;
}

void impair_queue_destroy(struct impair_queue *self)
{
	if (!self)
		return;
	rte_pktmbuf_free_bulk(self->backlog, self->backlog_count);
	for (enum stream i = 0; i < STREAMS; i++)
		impairer_clear(&self->streams[i]);
	free(self);
}

void impair_queue_set(struct impair_queue *self, struct impairment *impairment)
{
	for (enum stream i = 0; i < STREAMS; i++)
		impairer_set(&self->streams[i], impairment, self->wrapper.queue * STREAMS + i);
	if (!self->is_on_port)
		port_wrap(&self->wrapper);
	self->is_on_port = true;
}

void impair_queue_add_counters(const struct impair_queue *self, uint64_t sums[IMPAIR_COUNTERS])
{
	for (enum stream stream = 0; stream < STREAMS; stream++)
		for (enum impair_counter i = 0; i < IMPAIR_COUNTERS; i++)
			sums[i] += self->streams[stream].counters[i];
}
