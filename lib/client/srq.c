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

	return client_source_create(context, &srq->source, srq, &request, &reply);
}

static void srq_free(struct client_context *context, struct client_srq *srq)
{
	client_work_queue_fini(&srq->queue, context);
	free(srq);
}

int client_srq_create(struct client_pd *pd, struct ibv_srq_attr *attr, struct client_srq **result)
{
	struct client_context *context = client_context_of(pd->verbs.context);
	const uint32_t max_sge = attr->max_sge ? attr->max_sge : 1;
	struct client_srq *srq;
	int error;

	if (attr->max_wr == 0)
		return -EINVAL;
	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return -ENOMEM;
	srq->verbs.context = pd->verbs.context;
	srq->verbs.pd = &pd->verbs;
	error = client_work_queue_init_recv(&srq->queue, context, attr->max_wr, max_sge);
	if (!error)
		error = create_in_engine(context, srq);
	if (error) {
		srq_free(context, srq);
		return error;
	}
	srq->verbs.handle = srq->source.handle;
	srq->queue.accepting = true;
	pd->users++;
	attr->max_wr = srq->queue.depth;
	attr->max_sge = max_sge;
	*result = srq;
	return 0;
}

int client_srq_destroy(struct client_srq *srq)
{
	struct client_context *context = client_context_of(srq->verbs.context);
	int error;

	if (client_is_inherited(context))
		return 0;
	error = srq->users ? -EBUSY
			   : client_source_destroy(context, &srq->source, srq->verbs.handle);
	if (error)
		return error;
	client_pd_of(srq->verbs.pd)->users--;
	srq_free(context, srq);
	return 0;
}

int client_srq_arm(struct client_srq *srq, uint32_t limit)
{
	struct abi_request request = {
		.op = ABI_ARM_SRQ, .handle = srq->verbs.handle, .srq_limit = limit};
	struct abi_reply reply;

	return client_device_call(srq->verbs.context, &request, &reply);
}

int client_srq_query(struct client_srq *srq, struct ibv_srq_attr *attr)
{
	struct abi_request request = {.op = ABI_QUERY_SRQ, .handle = srq->verbs.handle};
	struct abi_reply reply;
	const int error = client_device_call(srq->verbs.context, &request, &reply);

	if (!error)
		*attr = (struct ibv_srq_attr){srq->queue.depth, srq->queue.max_sge,
					      reply.srq_limit};
	return error;
}
