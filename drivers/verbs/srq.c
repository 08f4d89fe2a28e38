/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. */
#include "client/srq.h"
#include "driver.h"

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
	struct client_srq *srq;
	const int error = client_srq_create(client_pd_of(pd), &srq_init_attr->attr, &srq);

	if (error)
		return fail(error);
	srq->verbs.srq_context = srq_init_attr->srq_context;
	return &srq->verbs;
}

int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
	if (srq_attr_mask & ~IBV_SRQ_LIMIT)
		return errno_or_zero(srq_attr_mask & IBV_SRQ_MAX_WR ? -EOPNOTSUPP : -EINVAL);
	if (!srq_attr_mask)
		return 0;
	return errno_or_zero(client_srq_arm(client_srq_of(srq), srq_attr->srq_limit));
}

int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
	return errno_or_zero(client_srq_query(client_srq_of(srq), srq_attr));
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	return errno_or_zero(client_srq_destroy(client_srq_of(srq)));
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return errno_or_zero(client_srq_post(client_srq_of(srq), wr, bad));
}

void install_srq_ops(struct verbs_context *context)
{
	context->context.ops.post_srq_recv = post_srq_recv;
}
