/* SPDX-License-Identifier: BSD-3-Clause */
/* Queue pairs. */
#include "client/send.h"
#include "driver.h"

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct client_qp *qp;
	const int error = client_qp_create(client_pd_of(pd), qp_init_attr, 0, &qp);

	return error ? fail(error) : &qp->verbs;
}

static struct ibv_qp *open_target(struct ibv_context *context, struct ibv_xrcd *xrcd,
				  const uint32_t *qpn, void *qp_context)
{
	struct client_qp *qp;
	int error;

	if (!xrcd || xrcd->context != context)
		return fail(client_refuse("making or opening an XRC_RECV QP", EINVAL,
					  "xrcd is not given, or is of another context"));
	error = client_qp_open_target(client_xrcd_of(xrcd), qpn, qp_context, &qp);
	return error ? fail(error) : &qp->verbs;
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	const uint32_t needed =
		IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;

	if (attr->comp_mask >= IBV_QP_OPEN_ATTR_RESERVED)
		return fail(refuse_mask("ibv_open_qp", EOPNOTSUPP, attr->comp_mask));
	if ((attr->comp_mask & needed) != needed || attr->qp_type != IBV_QPT_XRC_RECV)
		return fail(
			client_refuse("ibv_open_qp", EINVAL,
				      "it needs qp_num, xrcd, and a qp_type of IBV_QPT_XRC_RECV"));
	return open_target(context, attr->xrcd, &attr->qp_num,
			   attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : NULL);
}

/* It has no queues, so the attributes of those are ignored. */
static struct ibv_qp *create_target(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp =
		open_target(context, attr->comp_mask & IBV_QP_INIT_ATTR_XRCD ? attr->xrcd : NULL,
			    NULL, attr->qp_context);

	if (qp)
		attr->cap = (struct ibv_qp_cap){0};
	return qp;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	const uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD |
			       IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	const uint32_t flags =
		attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS ? attr->create_flags : 0;
	const bool extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	struct client_qp *qp;
	int error;

	if (attr->comp_mask & ~known)
		return fail(refuse_mask("ibv_create_qp_ex", EOPNOTSUPP, attr->comp_mask));
	if (attr->qp_type == IBV_QPT_XRC_RECV)
		return flags ? fail(client_refuse("ibv_create_qp_ex", EOPNOTSUPP,
						  "create_flags %#x are not supported", flags))
			     : create_target(context, attr);
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd || attr->pd->context != context)
		return fail(
			client_refuse("ibv_create_qp_ex", EINVAL,
				      "it needs IBV_QP_INIT_ATTR_PD, and a pd of this context"));
	error = extended ? check_send_ops(attr->qp_type, attr->send_ops_flags) : 0;
	/* The extended attributes start with the plain ones. */
	if (!error)
		error = client_qp_create(client_pd_of(attr->pd), (struct ibv_qp_init_attr *)attr,
					 flags, &qp);
	if (error)
		return fail(error);
	if (extended)
		install_send_ops(&qp->extended);
	return &qp->verbs;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	struct ibv_qp_ex *extended = &client_qp_of(qp)->extended;

	if (extended->wr_start)
		return extended;
	client_log_refusal(__func__, EOPNOTSUPP, true,
			   "the QP was made without IBV_QP_INIT_ATTR_SEND_OPS_FLAGS");
	return NULL;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	return errno_or_zero(client_qp_modify(client_qp_of(qp), attr, (uint32_t)attr_mask));
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
		 struct ibv_qp_init_attr *init_attr)
{
	struct ibv_qp_attr all;
	const int error = client_qp_query(client_qp_of(qp), &all, init_attr);

	/* Older programs pass a struct that ends before `rate_limit`. */
	if (!error)
		memcpy(attr, &all,
		       attr_mask & IBV_QP_RATE_LIMIT ? sizeof(all)
						     : offsetof(struct ibv_qp_attr, rate_limit));
	return errno_or_zero(error);
}

/* The last bytes of a message are stored last, but the others in any order. */
int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	return errno_or_zero(client_qp_destroy(client_qp_of(qp)));
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return errno_or_zero(client_qp_attach(client_qp_of(qp), gid));
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return errno_or_zero(client_qp_detach(client_qp_of(qp), gid));
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	return errno_or_zero(client_post_send(client_qp_of(qp), wr, bad));
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return errno_or_zero(client_qp_post_recv(client_qp_of(qp), wr, bad));
}

void install_qp_ops(struct verbs_context *context)
{
	context->create_qp_ex = create_qp_ex;
	context->open_qp = open_qp;
	context->context.ops.post_send = post_send;
	context->context.ops.post_recv = post_recv;
}
