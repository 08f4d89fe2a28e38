/* SPDX-License-Identifier: BSD-3-Clause */
/* No worker can hold a queue that no QP uses, so freeing one needs no quiet point. */
#include "control/queues.h"

#include <errno.h>

#include "control/memory.h"

struct channel_object {
	struct object object;
	struct channel channel;
};

static void destroy_channel(void *object)
{
	channel_close(&((struct channel_object *)object)->channel);
}

void channel_cmd_create(struct request *req)
{
	static const struct object_class class = {OBJECT_CHANNEL, sizeof(struct channel_object),
						  .destroy = destroy_channel};
	struct channel_object *hosted = object_create(req, &class);

	if (hosted && !request_attach_fd(req, channel_open(&hosted->channel,
							   &req->client->device->events_lost)))
		object_discard(&hosted->object);
}

static bool find_cq_memory(struct request *req, struct shared_range *memory)
{
	const struct abi_cq *wanted = &req->cmd.cq;

	if (wanted->depth >= 1 && wanted->depth <= LIMIT_CQE)
		return segment_find_queue(req, &wanted->memory, abi_cq_ring_size(wanted->depth),
					  memory);
	request_fail(req, EINVAL, "a CQ holds from 1 to %d completions", LIMIT_CQE);
	return false;
}

static void destroy_cq(void *object)
{
	const struct cq_object *hosted = object;

	object_release(hosted->channel);
	object_release(hosted->segment);
}

void cq_cmd_create(struct request *req)
{
	static const struct object_class class = {OBJECT_CQ, sizeof(struct cq_object),
						  .destroy = destroy_cq};
	const struct abi_cq *wanted = &req->cmd.cq;
	struct channel_object *channel =
		wanted->channel ? object_find(req, wanted->channel, OBJECT_CHANNEL) : NULL;
	struct shared_range memory;
	struct cq_object *hosted;

	if (req->reply.error || !find_cq_memory(req, &memory))
		return;
	hosted = object_create(req, &class);
	if (!hosted)
		return;

	hosted->channel = object_hold(channel);
	hosted->segment = object_hold(memory.segment);
	cq_ring_init(&hosted->rings[0], memory.at, wanted->depth);
	hosted->cq.ring = &hosted->rings[0];
	hosted->cq.events = object_events(&hosted->object, ABI_ASYNC_EVENTS, &req->client->events);
	if (channel)
		hosted->cq.channel =
			object_events(&hosted->object, ABI_COMPLETION_EVENTS, &channel->channel);
}

void cq_cmd_resize(struct request *req)
{
	struct cq_object *hosted = object_find(req, req->cmd.handle, OBJECT_CQ);
	struct shared_range memory;
	struct cq_ring *before;
	struct cq_ring *spare;

	if (!hosted || !find_cq_memory(req, &memory))
		return;
	before = hosted->cq.ring;
	spare = &hosted->rings[before == &hosted->rings[0]];
	cq_ring_init(spare, memory.at, req->cmd.cq.depth);
	hosted->cq.ring = spare;
	control_quiesce(req->client->control);
	cq_inherit_arming(&hosted->cq, before);
	object_release(hosted->segment);
	hosted->segment = object_hold(memory.segment);
}

static void destroy_srq(void *object)
{
	const struct srq_object *hosted = object;

	object_release(hosted->pd);
	object_release(hosted->segment);
}

void srq_cmd_create(struct request *req)
{
	static const struct object_class class = {OBJECT_SRQ, sizeof(struct srq_object),
						  .destroy = destroy_srq};
	const struct abi_srq *wanted = &req->cmd.srq;
	struct pd_object *pd = object_find(req, wanted->pd, OBJECT_PD);
	struct shared_range memory;
	struct srq_object *hosted;

	if (wanted->depth < 1 || wanted->depth > LIMIT_WR || wanted->max_sge > LIMIT_SGE)
		request_fail(req, EINVAL,
			     "an SRQ holds from 1 to %d requests of at most %d elements", LIMIT_WR,
			     LIMIT_SGE);
	if (req->reply.error ||
	    !segment_find_queue(
		    req, &wanted->memory,
		    abi_work_queue_size(wanted->depth, abi_recv_stride(wanted->max_sge)), &memory))
		return;
	hosted = object_create(req, &class);
	if (!hosted)
		return;

	hosted->pd = object_hold(pd);
	hosted->segment = object_hold(memory.segment);
	recv_queue_init(&hosted->queue, memory.at, &pd->domain, wanted->depth, wanted->max_sge);
	hosted->queue.events =
		object_events(&hosted->object, ABI_ASYNC_EVENTS, &req->client->events);
}

void srq_cmd_arm(struct request *req)
{
	struct srq_object *hosted = object_find(req, req->cmd.handle, OBJECT_SRQ);

	if (hosted && req->cmd.srq_limit > hosted->queue.mask + 1)
		request_fail(req, EINVAL, "srq_limit is above the SRQ's size");
	else if (hosted)
		hosted->queue.limit = req->cmd.srq_limit;
}

void srq_cmd_query(struct request *req)
{
	const struct srq_object *hosted = object_find(req, req->cmd.handle, OBJECT_SRQ);

	if (hosted)
		req->reply.srq_limit = hosted->queue.limit;
}
