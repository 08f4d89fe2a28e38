/* SPDX-License-Identifier: BSD-3-Clause */
/* The native API: posting. */
#include "api/native.h"
#include "client/send.h"

#define PAYLOAD_FLAGS (UROCE_QUIET | UROCE_INLINE | UROCE_IMMEDIATE)

static const struct {
	uint32_t flags; /* that it may have */
	enum ibv_wr_opcode opcode;
	enum ibv_wr_opcode with_immediate;
} types[] = {
	[UROCE_SEND] = {PAYLOAD_FLAGS, IBV_WR_SEND, IBV_WR_SEND_WITH_IMM},
	[UROCE_WRITE] = {PAYLOAD_FLAGS, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM},
	[UROCE_READ] = {.flags = UROCE_QUIET, .opcode = IBV_WR_RDMA_READ},
};

static bool is_valid(const struct uroce_request *request)
{
	if (request->type < UROCE_SEND || request->type > UROCE_READ ||
	    (request->flags & ~types[request->type].flags) || !NATIVE_RESERVED_IS_ZERO(request))
		return false;
	if (request->flags & UROCE_INLINE)
		return request->length <= UROCE_INLINE_MAX;
	return request->length <= (request->region ? LIMIT_MESSAGE : 0);
}

static struct ibv_sge sge_of(const struct uroce_request *request)
{
	return (struct ibv_sge){(uintptr_t)request->buffer, request->length,
				request->region ? request->region->mr->verbs.lkey : 0};
}

static int add_send(struct client_qp *qp, const struct uroce_request *request)
{
	const struct ibv_sge sge = sge_of(request);
	struct abi_send_wqe *wqe;
	int error;

	if (!is_valid(request))
		return -EINVAL;
	/* The last slot is kept for the marker that ends the connection. */
	if (qp->send.produced - qp->send_retired >= qp->send.depth - 1)
		return -EAGAIN;
	error = client_send_add(qp, (uintptr_t)request->context,
				request->flags & UROCE_IMMEDIATE
					? types[request->type].with_immediate
					: types[request->type].opcode,
				request->flags & UROCE_QUIET ? 0 : IBV_SEND_SIGNALED, &wqe);
	if (error)
		return error;
	wqe->immediate = request->immediate;
	wqe->remote.va = request->remote_address;
	wqe->remote.rkey = request->remote_key;
	if (request->flags & UROCE_INLINE)
		return client_send_append(qp, wqe, request->buffer, request->length);
	return client_send_set_sges(qp, wqe, &sge, request->length > 0);
}

/* Posts from `*next` up to a RECEIVE, and moves `*next` past what it took. */
static int post_sends(struct uroce_conn *conn, const struct uroce_request **next,
		      const struct uroce_request *end)
{
	int error;

	if (conn->state != NATIVE_CONNECTED)
		return -ENOTCONN;
	if (client_is_gone(client_context_of(conn->qp->verbs.context)))
		return -CLIENT_GONE;
	error = client_send_begin(conn->qp);
	while (!error && *next < end && (*next)->type != UROCE_RECEIVE) {
		error = add_send(conn->qp, *next);
		*next += !error;
	}
	client_send_commit(conn->qp);
	return error;
}

/* To the QP, or if that is NULL to the SRQ. */
static int add_receive(struct client_qp *qp, struct client_srq *srq,
		       const struct uroce_request *request)
{
	struct ibv_sge sge = sge_of(request);
	struct ibv_recv_wr wr = {(uintptr_t)request->context, NULL, &sge, request->length > 0};

	if (client_is_gone(client_context_of(qp ? qp->verbs.context : srq->verbs.context)))
		return -CLIENT_GONE;
	return qp ? client_qp_post_recv(qp, &wr, NULL) : client_srq_post(srq, &wr, NULL);
}

static int post_receive(struct uroce_conn *conn, const struct uroce_request **next)
{
	int error;

	if (conn->state == NATIVE_CALLING || conn->state > NATIVE_CONNECTED)
		return -ENOTCONN;
	if (!is_valid(*next))
		return -EINVAL;
	/* The queue has room again once a message arrives, but the CQ only after the event. */
	if (conn->receives == conn->qp->recv.depth)
		return -EAGAIN;
	error = add_receive(conn->qp, NULL, *next);
	conn->receives += !error;
	*next += !error;
	return error;
}

int native_post_shared(struct uroce *uroce, const struct uroce_request *receive)
{
	return add_receive(NULL, uroce->srq, receive);
}

int uroce_post(struct uroce_conn *conn, const struct uroce_request *requests, int count)
{
	const struct uroce_request *next = requests;
	int error = count < 0 ? -EINVAL : 0;

	while (!error && next < requests + count)
		error = next->type == UROCE_RECEIVE ? post_receive(conn, &next)
						    : post_sends(conn, &next, requests + count);
	return next == requests ? error : (int)(next - requests);
}
