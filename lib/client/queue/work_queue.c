/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/queue/work_queue.h"

#include <stdlib.h>

int client_work_queue_init(struct client_work_queue *queue, struct client_context *context,
			   uint32_t depth, uint32_t max_sge, uint32_t stride)
{
	int error;

	if (depth > LIMIT_WR || max_sge > LIMIT_SGE)
		return client_refuse("making a QP or an SRQ", EINVAL,
				     "a queue holds at most %d requests of %d SGEs, not %u of %u",
				     LIMIT_WR, LIMIT_SGE, depth, max_sge);
	error = shm_pool_get(&context->pool, abi_work_queue_size(depth, stride), &queue->block);
	if (error)
		return error;
	queue->shared = queue->block->address;
	queue->depth = abi_slot_count(depth);
	queue->stride = stride;
	queue->max_sge = max_sge;
	return 0;
}

int client_work_queue_init_recv(struct client_work_queue *queue, struct client_context *context,
				uint32_t depth, uint32_t max_sge)
{
	const int error =
		client_work_queue_init(queue, context, depth, max_sge, abi_recv_stride(max_sge));

	if (error)
		return error;
	queue->outstanding.count = 2 * queue->depth;
	queue->outstanding.table =
		calloc(queue->outstanding.count, sizeof(struct outstanding_recv));
	return queue->outstanding.table ? 0 : -ENOMEM;
}

void client_work_queue_fini(struct client_work_queue *queue, struct client_context *context)
{
	shm_pool_put(&context->pool, queue->block);
	free(queue->outstanding.table);
}

static const char *verb_of(const struct client_work_queue *queue)
{
	return queue->is_srq ? "ibv_post_srq_recv" : "ibv_post_recv";
}

/* With the engine gone no slot is ever freed, so only `outstanding` limits and records a WQE. */
static int add_recv(struct client_work_queue *queue, const struct ibv_recv_wr *wr, bool gone)
{
	struct abi_recv_wqe *wqe;
	struct ibv_sge *sges;
	uint32_t tag;

	if (!queue->accepting)
		return client_refuse(verb_of(queue), EINVAL,
				     "the QP is in RESET, or has no receive queue of its own");
	if ((uint32_t)wr->num_sge > queue->max_sge)
		return client_refuse(verb_of(queue), EINVAL,
				     "num_sge is %d, and the queue takes %u", wr->num_sge,
				     queue->max_sge);
	if (!gone && client_work_queue_full(queue, &queue->shared->consumed))
		return client_refuse_probe(verb_of(queue), ENOMEM,
					   "the queue is full, with %u requests", queue->depth);
	if (!outstanding_find_free(&queue->outstanding, &tag) && gone)
		return -ENOMEM;
	outstanding_add(&queue->outstanding, tag, wr->wr_id);
	wqe = client_work_queue_slot(queue, queue->produced++);
	*wqe = (struct abi_recv_wqe){wr->wr_id, (uint32_t)wr->num_sge, tag};
	sges = (struct ibv_sge *)(wqe + 1);
	for (int i = 0; i < wr->num_sge; i++)
		sges[i] = wr->sg_list[i];
	return 0;
}

int client_work_queue_post_recv(struct client_work_queue *queue, struct client_context *context,
				struct ibv_recv_wr *wr, struct ibv_recv_wr **bad, bool *ring)
{
	int error = -CLIENT_GONE;

	*ring = false;
	if (!client_is_inherited(context)) {
		client_lock(&queue->lock);
		for (error = 0; wr; wr = wr->next) {
			error = add_recv(queue, wr, client_is_gone(context));
			if (error)
				break;
		}
		*ring = client_work_queue_commit(queue);
	}
	if (error && bad)
		*bad = wr;
	return error;
}
