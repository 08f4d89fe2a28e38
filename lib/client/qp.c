/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/qp.h"

#include <stdlib.h>

#include "client/cq.h"
#include "client/srq.h"

uint32_t client_qp_opcodes(enum ibv_qp_type type)
{
	const uint32_t ud = 1U << IBV_WR_SEND | 1U << IBV_WR_SEND_WITH_IMM;
	const uint32_t uc = ud | 1U << IBV_WR_RDMA_WRITE | 1U << IBV_WR_RDMA_WRITE_WITH_IMM |
			    1U << IBV_WR_LOCAL_INV | 1U << IBV_WR_BIND_MW;
	const uint32_t rc = uc | 1U << IBV_WR_SEND_WITH_INV | 1U << IBV_WR_RDMA_READ |
			    1U << IBV_WR_ATOMIC_CMP_AND_SWP | 1U << IBV_WR_ATOMIC_FETCH_AND_ADD |
			    1U << IBV_WR_ATOMIC_WRITE | 1U << ABI_WR_FLUSH;

	switch (type) {
	case IBV_QPT_RC:
	case IBV_QPT_XRC_SEND:
		return rc;
	case IBV_QPT_UC:
		return uc;
	case IBV_QPT_UD:
		return ud;
	default:
		return 0;
	}
}

static struct ibv_qp_cap capacity(const struct client_qp *qp)
{
	return (struct ibv_qp_cap){
		.max_send_wr = qp->send.depth,
		.max_recv_wr = qp->recv.depth,
		.max_send_sge = qp->send.max_sge,
		.max_recv_sge = qp->recv.max_sge,
		.max_inline_data = qp->max_inline,
	};
}

static int check_parts(const struct client_pd *pd, const struct ibv_qp_init_attr *attr)
{
	static const char verb[] = "ibv_create_qp";
	const struct ibv_context *context = pd->verbs.context;
	const bool receives = attr->qp_type != IBV_QPT_XRC_SEND;

	if (!client_qp_opcodes(attr->qp_type))
		return client_refuse(verb, EOPNOTSUPP, "qp_type %d is not RC, UC, UD or XRC_SEND",
				     attr->qp_type);
	if (!attr->send_cq || attr->send_cq->context != context)
		return client_refuse(verb, EINVAL, "send_cq is NULL, or of another context");
	if (receives && (!attr->recv_cq || attr->recv_cq->context != context))
		return client_refuse(verb, EINVAL, "recv_cq is NULL, or of another context");
	if (receives && attr->srq &&
	    (attr->srq->context != context || client_srq_of(attr->srq)->xrcd))
		return client_refuse(verb, EINVAL, "srq is of another context, or is for XRC");
	/* No query gives this limit, so programs search for it. */
	if (attr->cap.max_inline_data > LIMIT_INLINE)
		return client_refuse_probe(verb, EINVAL, "max_inline_data is %u, and the limit %d",
					   attr->cap.max_inline_data, LIMIT_INLINE);
	return 0;
}

static int create_queues(struct client_context *context, struct client_qp *qp,
			 const struct ibv_qp_cap *cap)
{
	const uint32_t send_sge = cap->max_send_sge ? cap->max_send_sge : 1;
	const uint32_t recv_sge = cap->max_recv_sge ? cap->max_recv_sge : 1;
	const uint32_t stride = abi_send_stride(send_sge, cap->max_inline_data);
	const int error =
		client_work_queue_init(&qp->send, context, cap->max_send_wr, send_sge, stride);

	qp->max_inline = stride - (uint32_t)sizeof(struct abi_send_wqe);
	if (error || qp->verbs.srq || !qp->verbs.recv_cq)
		return error;
	return client_work_queue_init_recv(&qp->recv, context, cap->max_recv_wr, recv_sge);
}

static int call_create(struct client_context *context, struct client_qp *qp,
		       struct abi_request *request)
{
	struct abi_reply reply;
	const int error = client_source_create(context, &qp->source, qp, request, &reply);

	qp->verbs.handle = reply.handle;
	qp->verbs.qp_num = reply.qp.qpn;
	return error;
}

static int create_in_engine(struct client_context *context, struct client_qp *qp, uint32_t flags)
{
	struct abi_request request = {.op = ABI_CREATE_QP};

	request.qp = (struct abi_qp){
		.cookie = (uintptr_t)qp,
		.type = qp->verbs.qp_type,
		.pd = qp->pd_handle,
		.send_cq = qp->verbs.send_cq->handle,
		.recv_cq = qp->verbs.recv_cq ? qp->verbs.recv_cq->handle : 0,
		.signal_all = qp->signal_all,
		.create_flags = flags,
		.cap = capacity(qp),
		.send_memory = qp->send.block->place,
	};
	if (qp->verbs.srq)
		request.qp.srq = qp->verbs.srq->handle;
	else if (qp->recv.block)
		request.qp.recv_memory = qp->recv.block->place;
	return call_create(context, qp, &request);
}

static void count_use(struct client_qp *qp, int change)
{
	if (qp->xrcd) {
		qp->xrcd->users += change;
		return;
	}
	client_pd_of(qp->verbs.pd)->users += change;
	client_cq_of(qp->verbs.send_cq)->users += change;
	if (qp->verbs.recv_cq)
		client_cq_of(qp->verbs.recv_cq)->users += change;
	if (qp->verbs.srq)
		client_srq_of(qp->verbs.srq)->users += change;
}

static void qp_free(struct client_context *context, struct client_qp *qp)
{
	client_work_queue_fini(&qp->send, context);
	client_work_queue_fini(&qp->recv, context);
	free(qp);
}

static struct client_qp *qp_new(struct client_pd *pd, const struct ibv_qp_init_attr *attr)
{
	const bool receives = attr->qp_type != IBV_QPT_XRC_SEND;
	struct client_qp *qp = calloc(1, sizeof(*qp));

	if (!qp)
		return NULL;
	qp->verbs = (struct ibv_qp){
		.context = pd->verbs.context,
		.qp_context = attr->qp_context,
		.pd = &pd->verbs,
		.send_cq = attr->send_cq,
		.recv_cq = receives ? attr->recv_cq : NULL,
		.srq = receives ? attr->srq : NULL,
		.state = IBV_QPS_RESET,
		.qp_type = attr->qp_type,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
	};
	qp->outstanding = qp->verbs.srq ? &client_srq_of(attr->srq)->queue.outstanding
					: &qp->recv.outstanding;
	qp->opcodes = client_qp_opcodes(attr->qp_type);
	qp->pd_handle = pd->verbs.handle;
	qp->signal_all = attr->sq_sig_all;
	return qp;
}

int client_qp_create(struct client_pd *pd, struct ibv_qp_init_attr *attr, uint32_t flags,
		     struct client_qp **result)
{
	struct client_context *context = client_context_of(pd->verbs.context);
	int error = check_parts(pd, attr);
	struct client_qp *qp;

	if (error)
		return error;
	qp = qp_new(pd, attr);
	if (!qp)
		return -ENOMEM;
	error = create_queues(context, qp, &attr->cap);
	if (!error)
		error = create_in_engine(context, qp, flags);
	if (error) {
		qp_free(context, qp);
		return error;
	}
	count_use(qp, 1);
	pthread_mutex_lock(&context->lock);
	LIST_INSERT_HEAD(&client_cq_of(qp->verbs.send_cq)->senders, qp, link);
	if (qp->verbs.recv_cq)
		LIST_INSERT_HEAD(&client_cq_of(qp->verbs.recv_cq)->receivers, qp, receiver_link);
	pthread_mutex_unlock(&context->lock);
	attr->cap = capacity(qp);
	*result = qp;
	return 0;
}

int client_qp_open_target(struct client_xrcd *xrcd, const uint32_t *qpn, void *qp_context,
			  struct client_qp **result)
{
	struct abi_request request = {.op = ABI_OPEN_XRC_TARGET,
				      .target = {xrcd->handle, !qpn, qpn ? *qpn : 0}};
	struct client_qp *qp = calloc(1, sizeof(*qp));
	int error;

	if (!qp)
		return -ENOMEM;
	qp->verbs = (struct ibv_qp){
		.context = xrcd->verbs.context,
		.qp_context = qp_context,
		.state = qpn ? IBV_QPS_UNKNOWN : IBV_QPS_RESET,
		.qp_type = IBV_QPT_XRC_RECV,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
	};
	qp->xrcd = xrcd;
	error = call_create(client_context_of(xrcd->verbs.context), qp, &request);
	if (error) {
		free(qp);
		return error;
	}
	count_use(qp, 1);
	*result = qp;
	return 0;
}

static void purge_completions(struct client_qp *qp)
{
	if (qp->verbs.send_cq)
		client_cq_purge(client_cq_of(qp->verbs.send_cq), (uintptr_t)qp);
	if (qp->verbs.recv_cq && qp->verbs.recv_cq != qp->verbs.send_cq)
		client_cq_purge(client_cq_of(qp->verbs.recv_cq), (uintptr_t)qp);
}

int client_qp_destroy(struct client_qp *qp)
{
	struct client_context *context = client_context_of(qp->verbs.context);
	int error;

	if (client_is_inherited(context))
		return 0;
	error = client_source_destroy(context, &qp->source, qp->verbs.handle);
	if (error)
		return error;
	purge_completions(qp);
	staging_forget(&context->staging, &qp->send_retired);
	pthread_mutex_lock(&context->lock);
	if (qp->verbs.send_cq)
		LIST_REMOVE(qp, link);
	if (qp->verbs.recv_cq)
		LIST_REMOVE(qp, receiver_link);
	pthread_mutex_unlock(&context->lock);
	count_use(qp, -1);
	qp_free(context, qp);
	return 0;
}

/* In the error states requests are accepted, and flushed. */
static void note_state(struct client_qp *qp, enum ibv_qp_state state)
{
	qp->verbs.state = state;
	qp->send.accepting = state >= IBV_QPS_RTS;
	qp->recv.accepting = state != IBV_QPS_RESET && qp->recv.depth;
}

static int modify(struct client_qp *qp, const struct ibv_qp_attr *attr, uint32_t mask)
{
	struct abi_request request = {
		.op = ABI_MODIFY_QP, .handle = qp->verbs.handle, .modify.mask = mask};
	/* Older programs pass a struct that ends before `rate_limit`. */
	const size_t size =
		mask & IBV_QP_RATE_LIMIT ? sizeof(*attr) : offsetof(struct ibv_qp_attr, rate_limit);
	struct abi_reply reply;
	int error;

	memcpy(&request.modify.attr, attr, size);
	error = client_device_call(qp->verbs.context, &request, &reply);
	/* Programs ask for this in order to drain a QP, and with no engine it drains anyway. */
	if (error == -CLIENT_GONE && mask == IBV_QP_STATE && attr->qp_state == IBV_QPS_ERR)
		error = 0;
	if (!error && (mask & IBV_QP_STATE))
		note_state(qp, attr->qp_state);
	return error;
}

/* Both queues are locked, so that the WQEs freed here are exactly those that the engine drops. */
static int reset(struct client_qp *qp, const struct ibv_qp_attr *attr, uint32_t mask)
{
	int error;

	client_lock(&qp->send.lock);
	client_lock(&qp->recv.lock);
	error = modify(qp, attr, mask);
	if (!error) {
		purge_completions(qp);
		qp->send_retired = qp->send.produced;
		outstanding_clear(&qp->recv.outstanding);
		qp->fenced = false;
	}
	client_unlock(&qp->recv.lock);
	client_unlock(&qp->send.lock);
	return error;
}

int client_qp_modify(struct client_qp *qp, const struct ibv_qp_attr *attr, uint32_t mask)
{
	const bool to_reset = (mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET;
	int error;

	if (client_is_inherited(client_context_of(qp->verbs.context)))
		return -CLIENT_GONE;
	pthread_mutex_lock(&qp->verbs.mutex);
	error = to_reset ? reset(qp, attr, mask) : modify(qp, attr, mask);
	pthread_mutex_unlock(&qp->verbs.mutex);
	return error;
}

int client_qp_query(struct client_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init)
{
	struct abi_request request = {.op = ABI_QUERY_QP, .handle = qp->verbs.handle};
	struct abi_reply reply;
	int error;

	if (client_is_inherited(client_context_of(qp->verbs.context)))
		return -CLIENT_GONE;
	pthread_mutex_lock(&qp->verbs.mutex);
	error = client_device_call(qp->verbs.context, &request, &reply);
	if (!error)
		note_state(qp, reply.qp_attr.qp_state);
	pthread_mutex_unlock(&qp->verbs.mutex);
	if (error)
		return error;

	*attr = reply.qp_attr;
	attr->cap = capacity(qp);
	*init = (struct ibv_qp_init_attr){
		.qp_context = qp->verbs.qp_context,
		.send_cq = qp->verbs.send_cq,
		.recv_cq = qp->verbs.recv_cq,
		.srq = qp->verbs.srq,
		.cap = attr->cap,
		.qp_type = qp->verbs.qp_type,
		.sq_sig_all = qp->signal_all,
	};
	return 0;
}

static int change_membership(struct client_qp *qp, enum abi_op op, const union ibv_gid *group)
{
	struct abi_request request = {.op = op, .handle = qp->verbs.handle, .group = *group};
	struct abi_reply reply;

	return client_device_call(qp->verbs.context, &request, &reply);
}

int client_qp_attach(struct client_qp *qp, const union ibv_gid *group)
{
	return change_membership(qp, ABI_ATTACH_MCAST, group);
}

int client_qp_detach(struct client_qp *qp, const union ibv_gid *group)
{
	const int error = change_membership(qp, ABI_DETACH_MCAST, group);

	return error == -CLIENT_GONE ? 0 : error;
}
