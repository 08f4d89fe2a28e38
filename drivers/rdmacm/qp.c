/* SPDX-License-Identifier: BSD-3-Clause */
/* The QP, the SRQ and the CQs that belong to an id. */
#include <string.h>

#include "rdmacm.h"

static int query_qp_attr(struct rdma_cm_id *id, enum ibv_qp_state state, struct abi_modify *modify)
{
	struct abi_cm_request request = {.op = ABI_CM_QP_ATTR, .qp_state = state};
	struct abi_cm_reply reply;

	cm_lock();

	const int error = id_call_locked(id_of(id), &request, &reply);

	cm_unlock();
	if (!error)
		*modify = reply.modify;
	return error;
}

int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct abi_modify modify;
	const int error = query_qp_attr(id, qp_attr->qp_state, &modify);

	if (error)
		return result(error);
	/* A program built against old headers has no room for the last member. */
	memcpy(qp_attr, &modify.attr, offsetof(struct ibv_qp_attr, rate_limit));
	*qp_attr_mask = (int)modify.mask;
	return 0;
}

/* Takes a QP through every state from INIT up to `last`. */
static int advance(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state last,
		   uint8_t responder_resources, uint8_t initiator_depth)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= last; state++) {
		struct abi_modify modify;
		int error = query_qp_attr(id, state, &modify);

		if (error)
			return error;
		if (responder_resources != RDMA_MAX_RESP_RES)
			modify.attr.max_dest_rd_atomic = responder_resources;
		if (initiator_depth != RDMA_MAX_INIT_DEPTH)
			modify.attr.max_rd_atomic = initiator_depth;
		error = ibv_modify_qp(qp, &modify.attr, (int)modify.mask);
		if (error)
			return -error;
	}
	return 0;
}

int qp_connect(struct rdma_cm_id *id, uint8_t responder_resources, uint8_t initiator_depth)
{
	return id->qp ? advance(id, id->qp, IBV_QPS_RTS, responder_resources, initiator_depth) : 0;
}

int qp_fail(struct rdma_cm_id *id)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	return id->qp ? -ibv_modify_qp(id->qp, &attr, IBV_QP_STATE) : 0;
}

static void destroy_cq(struct ibv_cq **cq, struct ibv_comp_channel **channel)
{
	if (*cq)
		ibv_destroy_cq(*cq);
	if (*channel)
		ibv_destroy_comp_channel(*channel);
	*cq = NULL;
	*channel = NULL;
}

/* A program may have put one CQ, or one channel, in both places. An XRC SRQ keeps its CQ. */
static void destroy_cqs(struct rdma_cm_id *id)
{
	if (id->srq && id->qp_type == IBV_QPT_XRC_RECV)
		return;
	if (id->send_cq == id->recv_cq)
		id->send_cq = NULL;
	if (id->send_cq_channel == id->recv_cq_channel)
		id->send_cq_channel = NULL;
	destroy_cq(&id->send_cq, &id->send_cq_channel);
	destroy_cq(&id->recv_cq, &id->recv_cq_channel);
}

/* Where the program names no CQ, the id's own serves, and is made if need be. */
static int choose_cq(struct rdma_cm_id *id, struct ibv_cq **named, uint32_t depth,
		     struct ibv_cq **own, struct ibv_comp_channel **channel)
{
	if (*named)
		return 0;
	if (!*own) {
		*channel = ibv_create_comp_channel(id->verbs);
		if (!*channel)
			return -errno;
		*own = ibv_create_cq(id->verbs, depth ? (int)depth : 1, id, *channel, 0);
		if (!*own)
			return -errno;
	}
	*named = *own;
	return 0;
}

static int choose_xrcd(struct rdma_cm_id *id, uint32_t *mask, uint32_t bit, struct ibv_xrcd **named)
{
	const int error = (*mask & bit) && *named ? 0 : session_default_xrcd(id_of(id), named);

	*mask |= bit;
	return error;
}

/* Supplies what the program has left out. Of XRC's QPs, one only sends and one has no queues. */
static int choose_parts(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	int error;

	if (attr->qp_type == IBV_QPT_XRC_RECV)
		return choose_xrcd(id, &attr->comp_mask, IBV_QP_INIT_ATTR_XRCD, &attr->xrcd);
	error = choose_cq(id, &attr->send_cq, attr->cap.max_send_wr, &id->send_cq,
			  &id->send_cq_channel);
	if (error || attr->qp_type == IBV_QPT_XRC_SEND)
		return error;
	if (!attr->srq)
		attr->srq = id->srq;
	return choose_cq(id, &attr->recv_cq, attr->cap.max_recv_wr, &id->recv_cq,
			 &id->recv_cq_channel);
}

static int create_qp(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	int error = choose_parts(id, attr);

	if (error)
		return error;

	struct ibv_qp *qp = ibv_create_qp_ex(id->verbs, attr);

	if (!qp)
		return -errno;
	error = advance(id, qp, id->qp_type == IBV_QPT_UD ? IBV_QPS_RTS : IBV_QPS_INIT,
			RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH);
	if (error) {
		ibv_destroy_qp(qp);
		return error;
	}
	id->qp = qp;
	id->pd = attr->pd;
	return 0;
}

static bool differ(const struct ibv_cq *a, const struct ibv_cq *b)
{
	return a && b && a != b;
}

int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *qp_init_attr)
{
	struct ibv_qp_init_attr_ex *attr = qp_init_attr;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd)
		attr->pd = id->pd;
	attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
	if (!id->verbs)
		return refuse(EINVAL,
			      "the id has no device yet: bind it to an address, or resolve one");
	if (id->qp)
		return refuse(EINVAL, "the id has a QP already");
	if (attr->pd->context != id->verbs)
		return refuse(EINVAL, "pd is of another context than id->verbs");
	if (differ(id->send_cq, attr->send_cq) || differ(id->recv_cq, attr->recv_cq))
		return refuse(EINVAL, "the id has other CQs than those named");

	struct ibv_cq *const send_cq = attr->send_cq;
	struct ibv_cq *const recv_cq = attr->recv_cq;
	const int error = create_qp(id, attr);

	if (error) {
		destroy_cqs(id);
		attr->send_cq = send_cq;
		attr->recv_cq = recv_cq;
	}
	return result(error);
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct ibv_qp_init_attr_ex attr = {0};

	/* The extended structure starts as the plain one, whose padding covers its mask. */
	memcpy(&attr, qp_init_attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	attr.comp_mask = IBV_QP_INIT_ATTR_PD;
	attr.pd = pd;
	if (rdma_create_qp_ex(id, &attr))
		return -1;
	memcpy(qp_init_attr, &attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	return 0;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
	if (id->qp)
		ibv_destroy_qp(id->qp);
	id->qp = NULL;
	destroy_cqs(id);
}

/* The CQs of any other id belong to its QP. */
static void destroy_xrc_cq(struct rdma_cm_id *id)
{
	if (id->qp_type == IBV_QPT_XRC_RECV)
		destroy_cqs(id);
}

static int choose_xrc_parts(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	const int error = choose_xrcd(id, &attr->comp_mask, IBV_SRQ_INIT_ATTR_XRCD, &attr->xrcd);

	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_CQ))
		attr->cq = NULL;
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_CQ;
	return error ? error
		     : choose_cq(id, &attr->cq, attr->attr.max_wr, &id->recv_cq,
				 &id->recv_cq_channel);
}

int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	if (!id->verbs || !(attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE))
		return refuse(EINVAL,
			      "it needs an id that has a device, and IBV_SRQ_INIT_ATTR_TYPE");
	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !attr->pd)
		attr->pd = id->pd;
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;

	int error = attr->srq_type == IBV_SRQT_XRC ? choose_xrc_parts(id, attr) : 0;
	struct ibv_srq *srq = error ? NULL : ibv_create_srq_ex(id->verbs, attr);

	if (srq) {
		id->srq = srq;
		return 0;
	}
	error = error ? error : -errno;
	destroy_xrc_cq(id);
	return result(error);
}

int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex extended = {
		.srq_context = attr->srq_context,
		.attr = attr->attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = id->qp_type == IBV_QPT_XRC_RECV ? IBV_SRQT_XRC : IBV_SRQT_BASIC,
		.pd = pd,
	};

	if (rdma_create_srq_ex(id, &extended))
		return -1;
	attr->attr = extended.attr;
	return 0;
}

void rdma_destroy_srq(struct rdma_cm_id *id)
{
	if (id->srq)
		ibv_destroy_srq(id->srq);
	id->srq = NULL;
	destroy_xrc_cq(id);
}
