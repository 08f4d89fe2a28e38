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

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	const uint32_t for_xrc = IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	const enum ibv_srq_type type =
		attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE ? attr->srq_type : IBV_SRQT_BASIC;
	struct client_srq *srq;
	int error;

	if ((type != IBV_SRQT_BASIC && type != IBV_SRQT_XRC) ||
	    attr->comp_mask >= IBV_SRQ_INIT_ATTR_RESERVED)
		return fail(
			client_refuse("ibv_create_srq_ex", EOPNOTSUPP,
				      "an SRQ is basic or XRC, and its comp_mask has known bits"));
	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !attr->pd || attr->pd->context != context)
		return fail(
			client_refuse("ibv_create_srq_ex", EINVAL,
				      "it needs IBV_SRQ_INIT_ATTR_PD, and a pd of this context"));
	if (type == IBV_SRQT_BASIC)
		error = client_srq_create(client_pd_of(attr->pd), &attr->attr, &srq);
	else if ((attr->comp_mask & for_xrc) == for_xrc && attr->xrcd && attr->cq)
		error = client_srq_create_xrc(client_pd_of(attr->pd), client_xrcd_of(attr->xrcd),
					      client_cq_of(attr->cq), &attr->attr, &srq);
	else
		error = client_refuse("ibv_create_srq_ex", EINVAL,
				      "an XRC SRQ needs an xrcd and a cq");
	if (error)
		return fail(error);
	srq->verbs.srq_context = attr->srq_context;
	return &srq->verbs;
}

static int get_srq_num(struct ibv_srq *verbs, uint32_t *number)
{
	const struct client_srq *srq = client_srq_of(verbs);

	if (!srq->xrcd)
		return errno_or_zero(client_refuse("ibv_get_srq_num", EOPNOTSUPP,
						   "only an XRC SRQ has a number"));
	*number = srq->srqn;
	return 0;
}

int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
	return errno_or_zero(
		client_srq_modify(client_srq_of(srq), srq_attr, (uint32_t)srq_attr_mask));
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
	context->create_srq_ex = create_srq_ex;
	context->get_srq_num = get_srq_num;
	context->context.ops.post_srq_recv = post_srq_recv;
}
