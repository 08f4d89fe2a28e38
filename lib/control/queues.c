/* SPDX-License-Identifier: BSD-3-Clause */
/* No worker can hold a queue that no QP uses, so freeing one needs no quiet point. */
#include "control/queues.h"

#include <errno.h>

#include "control/device.h"
#include "control/memory.h"

struct hosted_channel {
	struct object object;
	struct channel channel;
};

static void finish_channel(void *object)
{
	channel_close(&((struct hosted_channel *)object)->channel);
}

void channel_serve_create(struct call *call)
{
	static const struct object_class class = {OBJECT_CHANNEL, sizeof(struct hosted_channel),
						  .finish = finish_channel};
	struct hosted_channel *hosted = object_create(call, &class);

	if (hosted &&
	    !call_attach(call, channel_open(&hosted->channel, &call->client->device->events_lost)))
		object_discard(&hosted->object);
}

static bool find_cq_memory(struct call *call, struct shared_range *memory)
{
	const struct abi_cq *wanted = &call->request.cq;

	if (wanted->depth >= 1 && wanted->depth <= LIMIT_CQE)
		return segment_find_queue(call, &wanted->memory, abi_cq_ring_size(wanted->depth),
					  memory);
	call_refuse(call, EINVAL, "a CQ holds from 1 to %d completions", LIMIT_CQE);
	return false;
}

static void finish_cq(void *object)
{
	const struct hosted_cq *hosted = object;

	object_release(hosted->channel);
	object_release(hosted->segment);
}

void cq_serve_create(struct call *call)
{
	static const struct object_class class = {OBJECT_CQ, sizeof(struct hosted_cq),
						  .finish = finish_cq};
	const struct abi_cq *wanted = &call->request.cq;
	struct hosted_channel *channel =
		wanted->channel ? object_find(call, wanted->channel, OBJECT_CHANNEL) : NULL;
	struct shared_range memory;
	struct hosted_cq *hosted;

	if (call->reply.error || !find_cq_memory(call, &memory))
		return;
	hosted = object_create(call, &class);
	if (!hosted)
		return;

	hosted->channel = object_hold(channel);
	hosted->segment = object_hold(memory.segment);
	cq_ring_init(&hosted->rings[0], memory.at, wanted->depth);
	hosted->cq.ring = &hosted->rings[0];
	hosted->cq.events = object_events(&hosted->object, ABI_ASYNC_EVENTS, &call->client->events);
	if (channel)
		hosted->cq.channel =
			object_events(&hosted->object, ABI_COMPLETION_EVENTS, &channel->channel);
}

void cq_serve_resize(struct call *call)
{
	struct hosted_cq *hosted = object_find(call, call->request.handle, OBJECT_CQ);
	struct shared_range memory;
	struct cq_ring *before;
	struct cq_ring *spare;

	if (!hosted || !find_cq_memory(call, &memory))
		return;
	before = hosted->cq.ring;
	spare = &hosted->rings[before == &hosted->rings[0]];
	cq_ring_init(spare, memory.at, call->request.cq.depth);
	hosted->cq.ring = spare;
	engine_quiesce(call->client->engine);
	cq_inherit_arming(&hosted->cq, before);
	object_release(hosted->segment);
	hosted->segment = object_hold(memory.segment);
}

static void finish_srq(void *object)
{
	const struct hosted_srq *hosted = object;

	object_release(hosted->pd);
	object_release(hosted->segment);
}

void srq_serve_create(struct call *call)
{
	static const struct object_class class = {OBJECT_SRQ, sizeof(struct hosted_srq),
						  .finish = finish_srq};
	const struct abi_srq *wanted = &call->request.srq;
	struct hosted_pd *pd = object_find(call, wanted->pd, OBJECT_PD);
	struct shared_range memory;
	struct hosted_srq *hosted;

	if (wanted->depth < 1 || wanted->depth > LIMIT_WR || wanted->max_sge > LIMIT_SGE)
		call_refuse(call, EINVAL,
			    "an SRQ holds from 1 to %d requests of at most %d elements", LIMIT_WR,
			    LIMIT_SGE);
	if (call->reply.error ||
	    !segment_find_queue(
		    call, &wanted->memory,
		    abi_work_queue_size(wanted->depth, abi_recv_stride(wanted->max_sge)), &memory))
		return;
	hosted = object_create(call, &class);
	if (!hosted)
		return;

	hosted->pd = object_hold(pd);
	hosted->segment = object_hold(memory.segment);
	recv_queue_init(&hosted->queue, memory.at, &pd->domain, wanted->depth, wanted->max_sge);
	hosted->queue.events =
		object_events(&hosted->object, ABI_ASYNC_EVENTS, &call->client->events);
}

void srq_serve_arm(struct call *call)
{
	struct hosted_srq *hosted = object_find(call, call->request.handle, OBJECT_SRQ);

	if (hosted && call->request.srq_limit > hosted->queue.mask + 1)
		call_refuse(call, EINVAL, "srq_limit is above the SRQ's size");
	else if (hosted)
		hosted->queue.limit = call->request.srq_limit;
}

void srq_serve_query(struct call *call)
{
	const struct hosted_srq *hosted = object_find(call, call->request.handle, OBJECT_SRQ);

	if (hosted)
		call->reply.srq_limit = hosted->queue.limit;
}
