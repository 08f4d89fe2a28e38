/* SPDX-License-Identifier: BSD-3-Clause */
/* Workers reach a queue only through its QPs, so one that no QP uses can be freed at once. */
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
	struct channel_object *self = object_create(req, &class);

	if (self && !request_attach_fd(
			    req, channel_open(&self->channel, &req->client->device->events_lost)))
		object_discard(&self->object);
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

void cq_cmd_create(struct request *req)
{
	static const struct object_class class = {.kind = OBJECT_CQ,
						  .size = sizeof(struct cq_object)};
	const struct abi_cq *wanted = &req->cmd.cq;
	struct channel_object *channel =
		wanted->channel ? object_find(req, wanted->channel, OBJECT_CHANNEL) : NULL;
	struct shared_range memory;
	struct cq_object *self;

	self = find_cq_memory(req, &memory) ? object_create(req, &class) : NULL;
	if (!self)
		return;

	object_set_uses(&self->object, (struct object_uses){{memory.segment, channel}});
	cq_ring_init(&self->rings[0], memory.at, wanted->depth);
	self->cq.ring = &self->rings[0];
	self->cq.events = object_events(&self->object, ABI_ASYNC_EVENTS, &req->client->events);
	if (channel)
		self->cq.channel =
			object_events(&self->object, ABI_COMPLETION_EVENTS, &channel->channel);
}

void cq_cmd_resize(struct request *req)
{
	struct cq_object *self = object_find(req, req->cmd.handle, OBJECT_CQ);
	struct shared_range memory;
	struct cq_ring *before;
	struct cq_ring *spare;

	if (!self || !find_cq_memory(req, &memory))
		return;
	before = self->cq.ring;
	spare = &self->rings[before == &self->rings[0]];
	cq_ring_init(spare, memory.at, req->cmd.cq.depth);
	self->cq.ring = spare;
	control_quiesce(req->client->control);
	cq_inherit_arming(&self->cq, before);
	object_set_uses(&self->object,
			(struct object_uses){{memory.segment, self->object.uses.list[1]}});
}

static bool find_srq_memory(struct request *req, uint32_t max_sge, struct shared_range *memory)
{
	const struct abi_srq *wanted = &req->cmd.srq;

	if (wanted->depth >= 1 && wanted->depth <= LIMIT_WR && max_sge <= LIMIT_SGE)
		return segment_find_queue(
			req, &wanted->memory,
			abi_work_queue_size(wanted->depth, abi_recv_stride(max_sge)), memory);
	request_fail(req, EINVAL, "an SRQ holds from 1 to %d requests of at most %d elements",
		     LIMIT_WR, LIMIT_SGE);
	return false;
}

void *srq_create(struct request *req, const struct object_class *class, void *cq, void *xrcd)
{
	const struct abi_srq *wanted = &req->cmd.srq;
	struct pd_object *pd = object_find(req, wanted->pd, OBJECT_PD);
	struct shared_range memory;
	struct srq_object *self;

	self = find_srq_memory(req, wanted->max_sge, &memory) ? object_create(req, class) : NULL;
	if (!self)
		return NULL;

	object_set_uses(&self->object, (struct object_uses){{memory.segment, pd, cq, xrcd}});
	recv_queue_init(
		&self->queue, memory.at,
		&(struct key_scope){.keys = &req->client->device->keys, .domain = &pd->domain},
		wanted->depth, wanted->max_sge);
	self->queue.events = object_events(&self->object, ABI_ASYNC_EVENTS, &req->client->events);
	return self;
}

void srq_cmd_create(struct request *req)
{
	static const struct object_class class = {.kind = OBJECT_SRQ,
						  .size = sizeof(struct srq_object)};

	srq_create(req, &class, NULL, NULL);
}

static void resize_srq(struct srq_object *self, const struct shared_range *memory, uint32_t depth)
{
	const struct recv_ring *before = self->queue.ring;
	struct recv_ring *spare = before == &self->spare ? &self->queue.first : &self->spare;
	struct object_uses uses = self->object.uses;

	*spare = recv_ring_of(memory->at, depth, before->max_sge);
	self->queue.ring = spare;
	control_quiesce(self->object.client->control);
	recv_queue_inherit(&self->queue, before);
	uses.list[0] = memory->segment;
	object_set_uses(&self->object, uses);
}

void srq_cmd_modify(struct request *req)
{
	struct srq_object *self = object_find(req, req->cmd.handle, OBJECT_SRQ);
	const struct abi_srq *wanted = &req->cmd.srq;
	const bool resizes = wanted->mask & IBV_SRQ_MAX_WR;
	const bool arms = wanted->mask & IBV_SRQ_LIMIT;
	struct shared_range memory;

	if (!self || (resizes && !find_srq_memory(req, self->queue.ring->max_sge, &memory)))
		return;
	if ((arms ? wanted->limit : self->queue.limit) >
	    (resizes ? abi_slot_count(wanted->depth) : self->queue.ring->mask + 1)) {
		request_fail(req, EINVAL, "srq_limit is above the SRQ's size");
		return;
	}
	if (resizes)
		resize_srq(self, &memory, wanted->depth);
	if (arms)
		self->queue.limit = wanted->limit;
}

void srq_cmd_query(struct request *req)
{
	const struct srq_object *self = object_find(req, req->cmd.handle, OBJECT_SRQ);

	if (self)
		req->reply.srq_limit = self->queue.limit;
}
