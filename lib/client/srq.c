/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/srq.h"

#include <stdlib.h>

static int create_in_engine(struct client_context *context, struct client_srq *srq)
{
	struct abi_request request = {
		.op = ABI_CREATE_SRQ,
		.srq.pd = srq->verbs.pd->handle,
		.srq.depth = srq->queue.depth,
		.srq.max_sge = srq->queue.max_sge,
		.srq.memory = srq->queue.block->place,
	};
	struct abi_reply reply;
	int error;

	if (srq->xrcd) {
		request.op = ABI_CREATE_XRC_SRQ;
		request.srq.xrcd = srq->xrcd->handle;
		request.srq.cq = srq->receiver.verbs.recv_cq->handle;
		request.srq.cookie = (uintptr_t)&srq->receiver;
	}
	error = client_source_create(context, &srq->source, srq, &request, &reply);
	srq->srqn = reply.srqn;
	return error;
}

static void join_cq(struct client_context *context, struct client_srq *srq)
{
	struct client_cq *cq = client_cq_of(srq->receiver.verbs.recv_cq);

	srq->xrcd->users++;
	cq->users++;
	pthread_mutex_lock(&context->lock);
	LIST_INSERT_HEAD(&cq->receivers, &srq->receiver, receiver_link);
	pthread_mutex_unlock(&context->lock);
}

static void leave_cq(struct client_context *context, struct client_srq *srq)
{
	struct client_cq *cq = client_cq_of(srq->receiver.verbs.recv_cq);

	client_cq_purge(cq, (uintptr_t)&srq->receiver);
	pthread_mutex_lock(&context->lock);
	LIST_REMOVE(&srq->receiver, receiver_link);
	pthread_mutex_unlock(&context->lock);
	cq->users--;
	srq->xrcd->users--;
}

static void srq_free(struct client_context *context, struct client_srq *srq)
{
	client_work_queue_fini(&srq->queue, context);
	free(srq);
}

static int create(struct client_pd *pd, struct client_xrcd *xrcd, struct ibv_cq *cq,
		  struct ibv_srq_attr *attr, struct client_srq **result)
{
	struct client_context *context = client_context_of(pd->verbs.context);
	const uint32_t max_sge = attr->max_sge ? attr->max_sge : 1;
	struct client_srq *srq;
	int error;

	if (attr->max_wr == 0)
		return client_refuse("ibv_create_srq", EINVAL, "max_wr is 0");
	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return -ENOMEM;
	srq->verbs.context = pd->verbs.context;
	srq->verbs.pd = &pd->verbs;
	srq->xrcd = xrcd;
	srq->receiver.verbs.recv_cq = cq;
	srq->receiver.outstanding = &srq->queue.outstanding;
	error = client_work_queue_init_recv(&srq->queue, context, attr->max_wr, max_sge);
	if (!error)
		error = create_in_engine(context, srq);
	if (error) {
		srq_free(context, srq);
		return error;
	}
	srq->verbs.handle = srq->source.handle;
	srq->queue.accepting = true;
	srq->queue.is_srq = true;
	pd->users++;
	if (xrcd)
		join_cq(context, srq);
	attr->max_wr = srq->queue.depth;
	attr->max_sge = max_sge;
	*result = srq;
	return 0;
}

int client_srq_create(struct client_pd *pd, struct ibv_srq_attr *attr, struct client_srq **srq)
{
	return create(pd, NULL, NULL, attr, srq);
}

int client_srq_create_xrc(struct client_pd *pd, struct client_xrcd *xrcd, struct client_cq *cq,
			  struct ibv_srq_attr *attr, struct client_srq **srq)
{
	if (xrcd->verbs.context != pd->verbs.context || cq->verbs.context != pd->verbs.context)
		return client_refuse("ibv_create_srq_ex", EINVAL,
				     "xrcd or cq is of another context than pd");
	return create(pd, xrcd, &cq->verbs, attr, srq);
}

int client_srq_destroy(struct client_srq *srq)
{
	struct client_context *context = client_context_of(srq->verbs.context);
	int error;

	if (client_is_inherited(context))
		return 0;
	if (srq->users)
		return client_refuse("ibv_destroy_srq", EBUSY, "a QP still uses the SRQ");
	error = client_source_destroy(context, &srq->source, srq->verbs.handle);
	if (error)
		return error;
	if (srq->xrcd)
		leave_cq(context, srq);
	client_pd_of(srq->verbs.pd)->users--;
	srq_free(context, srq);
	return 0;
}

/* Any CQ may be completing the SRQ's receives, so all of them wait while the table is replaced. */
static void grow_outstanding(struct client_context *context, struct outstanding *outstanding,
			     struct outstanding *larger)
{
	struct client_cq *cq;

	pthread_mutex_lock(&context->lock);
	LIST_FOREACH(cq, &context->cqs, link)
		client_lock(&cq->lock);
	larger->table = outstanding_move(outstanding, larger->table, larger->count);
	LIST_FOREACH(cq, &context->cqs, link)
		client_unlock(&cq->lock);
	pthread_mutex_unlock(&context->lock);
}

/* With the queue's lock. On success `other` is left with the memory that is no longer in use. */
static int move_queue(struct client_context *context, struct client_work_queue *queue,
		      struct client_work_queue *other, struct abi_request *request)
{
	const uint32_t consumed = queue->shared->consumed;
	struct shm_block *old = queue->block;
	struct abi_reply reply;
	int error;

	if (queue->produced - consumed > request->srq.depth)
		return client_refuse("ibv_modify_srq", EINVAL,
				     "max_wr is below the %u requests that are posted",
				     queue->produced - consumed);
	for (uint32_t index = consumed; index != queue->produced; index++)
		memcpy(client_work_queue_slot(other, index), client_work_queue_slot(queue, index),
		       queue->stride);
	other->shared->produced = queue->produced;
	request->srq.memory = other->block->place;
	error = client_call(&context->connection, request, &reply);
	if (error)
		return error;

	queue->block = other->block;
	queue->shared = other->shared;
	queue->depth = other->depth;
	other->block = old;
	if (other->outstanding.count > queue->outstanding.count)
		grow_outstanding(context, &queue->outstanding, &other->outstanding);
	return 0;
}

static int resize(struct client_context *context, struct client_srq *srq,
		  struct abi_request *request)
{
	struct client_work_queue other = {0};
	int error = client_work_queue_init_recv(&other, context, request->srq.depth,
						srq->queue.max_sge);

	if (!error) {
		client_lock(&srq->queue.lock);
		error = move_queue(context, &srq->queue, &other, request);
		client_unlock(&srq->queue.lock);
	}
	client_work_queue_fini(&other, context);
	return error;
}

int client_srq_modify(struct client_srq *srq, struct ibv_srq_attr *attr, uint32_t mask)
{
	struct client_context *context = client_context_of(srq->verbs.context);
	struct abi_request request = {
		.op = ABI_MODIFY_SRQ,
		.handle = srq->verbs.handle,
		.srq.mask = mask,
		.srq.depth = mask & IBV_SRQ_MAX_WR ? attr->max_wr : 0,
		.srq.limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : 0,
	};
	struct abi_reply reply;
	int error;

	if (mask & ~(uint32_t)(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT))
		return client_refuse("ibv_modify_srq", EINVAL, "the mask %#x has unknown bits",
				     mask);
	if (!(mask & IBV_SRQ_MAX_WR))
		return client_call(&context->connection, &request, &reply);
	error = client_is_inherited(context) ? -CLIENT_GONE : resize(context, srq, &request);
	if (!error)
		attr->max_wr = abi_slot_count(attr->max_wr);
	return error;
}

int client_srq_query(struct client_srq *srq, struct ibv_srq_attr *attr)
{
	struct abi_request request = {.op = ABI_QUERY_SRQ, .handle = srq->verbs.handle};
	struct abi_reply reply;
	const int error = client_device_call(srq->verbs.context, &request, &reply);

	if (error)
		return error;
	client_lock(&srq->queue.lock);
	*attr = (struct ibv_srq_attr){srq->queue.depth, srq->queue.max_sge, reply.srq_limit};
	client_unlock(&srq->queue.lock);
	return 0;
}
