/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/work_queue.h"

int client_work_queue_init(struct client_work_queue *queue, struct client_context *context,
			   uint32_t depth, uint32_t max_sge, uint32_t stride)
{
	int error;

	if (depth > LIMIT_WR || max_sge > LIMIT_SGE)
		return -EINVAL;
	error = client_arena_take(&context->arena, abi_work_queue_size(depth, stride),
				  &queue->block);
	if (error)
		return error;
	queue->shared = queue->block->address;
	queue->depth = abi_slot_count(depth);
	queue->stride = stride;
	queue->max_sge = max_sge;
	return 0;
}

static int add_recv(struct client_work_queue *queue, const struct ibv_recv_wr *wr)
{
	struct abi_recv *entry;
	struct ibv_sge *sges;

	if (!queue->accepting || (uint32_t)wr->num_sge > queue->max_sge)
		return -EINVAL;
	if (client_work_queue_full(queue, &queue->shared->consumed))
		return -ENOMEM;
	entry = client_work_queue_slot(queue, queue->produced++);
	*entry = (struct abi_recv){.wr_id = wr->wr_id, .num_sge = (uint32_t)wr->num_sge};
	sges = (struct ibv_sge *)(entry + 1);
	for (int i = 0; i < wr->num_sge; i++)
		sges[i] = wr->sg_list[i];
	return 0;
}

int client_work_queue_post_recv(struct client_work_queue *queue, struct client_context *context,
				struct ibv_recv_wr *wr, struct ibv_recv_wr **bad, bool *ring)
{
	int error = -CLIENT_GONE;

	*ring = false;
	if (!client_is_gone(context)) {
		client_lock(&queue->lock);
		for (error = 0; wr; wr = wr->next) {
			error = add_recv(queue, wr);
			if (error)
				break;
		}
		*ring = client_work_queue_commit(queue);
	}
	if (error && bad)
		*bad = wr;
	return error;
}
