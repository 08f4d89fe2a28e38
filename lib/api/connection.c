/* SPDX-License-Identifier: BSD-3-Clause */
/* The native API: listening, and the life of a connection. */
#include <netdb.h>
#include <stdlib.h>
#include <sys/param.h>

#include "api/native.h"
#include "client/send.h"

#define DEFAULT_DEPTH 127
#define DEFAULT_TIMEOUT_MS 8000
#define RESOLVE_TIMEOUT_MS 5000
#define RETRIES 7    /* after a timeout; after RNR it means for ever */
#define RNR_TIMER 12 /* 0.64 ms */
#define TIMER_UNIT_NS 4096ULL
#define TIMER_CODE_MAX 31

static const struct uroce_conn_options defaults;

static int cm_call(struct uroce *uroce, uint32_t handle, struct abi_cm_request request,
		   struct abi_cm_reply *reply)
{
	request.handle = handle;
	return client_cm_call(&uroce->cm, &request, reply);
}

static int cm_command(struct uroce *uroce, uint32_t id, struct abi_cm_request request)
{
	struct abi_cm_reply reply;

	return cm_call(uroce, id, request, &reply);
}

static int set_option(struct uroce *uroce, uint32_t id, enum abi_cm_option name, uint32_t value)
{
	return cm_command(
		uroce, id,
		(struct abi_cm_request){.op = ABI_CM_SET_OPTION, .option = {name, value}});
}

static int create_id(struct uroce *uroce, void *owner, uint32_t *id)
{
	const struct abi_cm_request request = {
		.op = ABI_CM_CREATE_ID,
		.cookie = (uintptr_t)owner,
		.create = {RDMA_PS_TCP, IBV_QPT_RC},
	};
	struct abi_cm_reply reply;
	const int error = cm_call(uroce, uroce->cm_channel, request, &reply);

	*id = error ? 0 : reply.handle;
	return error;
}

/* The connection manager refuses or disconnects the peer, as the state calls for. */
static void destroy_id(struct uroce *uroce, uint32_t *id)
{
	if (*id)
		cm_command(uroce, *id, (struct abi_cm_request){.op = ABI_CM_DESTROY_ID});
	*id = 0;
}

static int look_up(const char *host, uint16_t port, union abi_cm_address *address)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
	struct addrinfo *found;

	if (getaddrinfo(host, NULL, &hints, &found))
		return -EADDRNOTAVAIL;
	memcpy(address, found->ai_addr, MIN(found->ai_addrlen, sizeof(*address)));
	freeaddrinfo(found);
	address->v4.sin_port = htons(port); /* at the same place in both families */
	return 0;
}

static bool is_our_device(const struct uroce *uroce, const struct abi_cm_route *route)
{
	return strcmp(route->device, uroce->device) == 0;
}

static int start_listening(struct uroce_listener *listener, const char *host, uint16_t port)
{
	const struct abi_cm_request listen = {.op = ABI_CM_LISTEN, .backlog = LIMIT_CM_BACKLOG};
	struct abi_cm_request bind = {.op = ABI_CM_BIND};
	struct uroce *uroce = listener->uroce;
	struct abi_cm_reply reply;
	int error = look_up(host ? host : "::", port, &bind.address);

	if (!error)
		error = create_id(uroce, listener, &listener->id);
	if (!error)
		error = set_option(uroce, listener->id, ABI_CM_FAMILY_ONLY, host != NULL);
	if (!error)
		error = cm_call(uroce, listener->id, bind, &reply);
	/* Like Linux, the connection manager says this when a wildcard meets another id. */
	if (error)
		return error == -EADDRNOTAVAIL && !host ? -EADDRINUSE : error;
	if (reply.route.device[0] && !is_our_device(uroce, &reply.route))
		return -EADDRNOTAVAIL;
	return cm_command(uroce, listener->id, listen);
}

int uroce_listen(struct uroce *uroce, const char *host, uint16_t port,
		 struct uroce_listener **result)
{
	struct uroce_listener *listener;
	int error;

	if (!port)
		return -EINVAL;
	listener = calloc(1, sizeof(*listener));
	if (!listener)
		return -ENOMEM;
	listener->uroce = uroce;
	LIST_INSERT_HEAD(&uroce->listeners, listener, link);
	error = start_listening(listener, host, port);
	if (error)
		uroce_unlisten(listener);
	else
		*result = listener;
	return error;
}

void uroce_unlisten(struct uroce_listener *listener)
{
	destroy_id(listener->uroce, &listener->id);
	LIST_REMOVE(listener, link);
	free(listener);
}

static struct uroce_conn *conn_new(struct uroce *uroce, enum native_state state)
{
	struct uroce_conn *conn = calloc(1, sizeof(*conn));

	if (!conn)
		return NULL;
	conn->uroce = uroce;
	conn->state = state;
	conn->terms.responder_resources = LIMIT_RD_ATOMIC;
	conn->terms.initiator_depth = LIMIT_RD_ATOMIC;
	conn->terms.retry_count = RETRIES;
	conn->terms.rnr_retry_count = RETRIES;
	LIST_INSERT_HEAD(&uroce->conns, conn, link);
	return conn;
}

static void destroy_qp(struct uroce_conn *conn)
{
	if (conn->qp)
		client_qp_destroy(conn->qp);
	conn->qp = NULL;
	conn->uroce->cq_entries -= conn->cq_entries;
	conn->cq_entries = 0;
}

void native_conn_free(struct uroce_conn *conn)
{
	destroy_qp(conn);
	destroy_id(conn->uroce, &conn->id);
	LIST_REMOVE(conn, link);
	free(conn);
}

void native_conn_notify(struct uroce_conn *conn, enum uroce_type type)
{
	if (!conn->pending_events)
		STAILQ_INSERT_TAIL(&conn->uroce->with_events, conn, with_events);
	conn->pending_events |= 1U << (type - UROCE_CALLING);
	if (type == UROCE_CLOSED)
		conn->state = NATIVE_CLOSED;
}

void native_conn_established(struct uroce_conn *conn)
{
	conn->state = NATIVE_CONNECTED;
	native_conn_notify(conn, UROCE_CONNECTED);
}

/* A failed QP flushes its queues in order, so the marker's completion is its last. */
static int drain(struct client_qp *qp)
{
	const struct ibv_qp_attr failed = {.qp_state = IBV_QPS_ERR};
	struct ibv_send_wr marker = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
	const int error = client_qp_modify(qp, &failed, IBV_QP_STATE);

	return error ? error : client_post_send(qp, &marker, NULL);
}

void native_conn_end(struct uroce_conn *conn, int status)
{
	if (conn->state >= NATIVE_DRAINING)
		return;
	conn->state = NATIVE_DRAINING;
	conn->status = status;
	if (!conn->qp || drain(conn->qp))
		native_conn_notify(conn, UROCE_CLOSED);
	destroy_id(conn->uroce, &conn->id);
}

void uroce_disconnect(struct uroce_conn *conn)
{
	native_conn_end(conn, 0);
}

static int create_qp(struct uroce_conn *conn, const struct uroce_conn_options *options)
{
	static const struct ibv_qp_attr initial = {
		.qp_state = IBV_QPS_INIT,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
		.port_num = CLIENT_PORT,
	};
	struct uroce *uroce = conn->uroce;
	struct ibv_qp_init_attr attr = {
		.qp_context = conn,
		.send_cq = &uroce->cq->verbs,
		.recv_cq = &uroce->cq->verbs,
		.srq = uroce->srq ? &uroce->srq->verbs : NULL,
		/* One more, for the marker. */
		.cap.max_send_wr = (options->send_depth ? options->send_depth : DEFAULT_DEPTH) + 1,
		.cap.max_recv_wr = options->receive_depth ? options->receive_depth : DEFAULT_DEPTH,
		.cap.max_inline_data = UROCE_INLINE_MAX,
		.qp_type = IBV_QPT_RC,
	};
	int error = client_qp_create(uroce->pd, &attr, 0, &conn->qp);

	if (!error)
		error = native_reserve_completions(uroce,
						   attr.cap.max_send_wr + attr.cap.max_recv_wr);
	if (error)
		return error;
	conn->cq_entries = attr.cap.max_send_wr + attr.cap.max_recv_wr;
	return client_qp_modify(conn->qp, &initial,
				IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX |
					IBV_QP_PORT);
}

/* The shortest ACK timeout with which all the tries together last `timeout_ms`. */
static uint32_t ack_timeout(uint32_t timeout_ms)
{
	const uint64_t total_ns = (timeout_ms ? timeout_ms : DEFAULT_TIMEOUT_MS) * 1000000ULL;
	uint32_t code = 1;

	while (code < TIMER_CODE_MAX && (TIMER_UNIT_NS << code) * (RETRIES + 1) < total_ns)
		code++;
	return code;
}

static bool are_valid(const struct uroce_conn_options *options)
{
	return NATIVE_RESERVED_IS_ZERO(options) && options->send_depth < LIMIT_WR &&
	       options->receive_depth < LIMIT_WR &&
	       options->greeting_size <= (options->greeting ? UROCE_GREETING_SIZE : 0);
}

static int configure(struct uroce_conn *conn, const struct uroce_conn_options *options)
{
	struct uroce *uroce = conn->uroce;
	int error = create_qp(conn, options);

	conn->context = options->context;
	if (error) {
		destroy_qp(conn);
		return error;
	}
	conn->terms.qpn = conn->qp->verbs.qp_num;
	conn->terms.srq = uroce->srq != NULL;
	conn->terms.private_len = (uint8_t)options->greeting_size;
	if (options->greeting)
		memcpy(conn->terms.private_data, options->greeting, options->greeting_size);
	error = set_option(uroce, conn->id, ABI_CM_MIN_RNR_TIMER, RNR_TIMER);
	return error ? error
		     : set_option(uroce, conn->id, ABI_CM_ACK_TIMEOUT,
				  ack_timeout(options->timeout_ms));
}

/* Takes the QP to RTS with what the two ends agreed, and then tells the peer with `op`. */
static int start_qp(struct uroce_conn *conn, enum abi_cm_op op)
{
	for (enum ibv_qp_state state = IBV_QPS_RTR; state <= IBV_QPS_RTS; state++) {
		const struct abi_cm_request request = {.op = ABI_CM_QP_ATTR, .qp_state = state};
		struct abi_cm_reply reply;
		int error = cm_call(conn->uroce, conn->id, request, &reply);

		if (!error)
			error = client_qp_modify(conn->qp, &reply.modify.attr, reply.modify.mask);
		if (error)
			return error;
	}
	return cm_command(conn->uroce, conn->id,
			  (struct abi_cm_request){.op = op, .terms = conn->terms});
}

int uroce_connect(struct uroce *uroce, const char *host, uint16_t port,
		  const struct uroce_conn_options *options, struct uroce_conn **result)
{
	struct abi_cm_request resolve = {.op = ABI_CM_RESOLVE_ADDR,
					 .resolve.timeout_ms = RESOLVE_TIMEOUT_MS};
	struct uroce_conn *conn;
	int error;

	if (!options)
		options = &defaults;
	error = host && are_valid(options) ? look_up(host, port, &resolve.resolve.dst) : -EINVAL;
	if (error)
		return error;
	conn = conn_new(uroce, NATIVE_CONNECTING);
	if (!conn)
		return -ENOMEM;
	conn->peer = resolve.resolve.dst;
	error = create_id(uroce, conn, &conn->id);
	if (!error)
		error = configure(conn, options);
	if (!error)
		error = cm_command(uroce, conn->id, resolve);
	if (error)
		native_conn_free(conn);
	else
		*result = conn;
	return error;
}

int uroce_accept(struct uroce_conn *conn, const struct uroce_conn_options *options)
{
	int error;

	if (!options)
		options = &defaults;
	if (conn->state != NATIVE_CALLING || !are_valid(options))
		return -EINVAL;
	conn->state = NATIVE_ACCEPTED;
	error = configure(conn, options);
	if (!error)
		error = start_qp(conn, ABI_CM_ACCEPT);
	if (error)
		/* The CM gives EINVAL for accepting a peer that has given up. */
		native_conn_end(conn, error == -EINVAL ? -ECONNRESET : error);
	return 0;
}

static void on_connect_request(struct uroce_conn *conn, const struct abi_cm_reply *reply)
{
	const struct abi_cm_terms *terms = &reply->event.terms;

	conn->id = reply->handle;
	if (!is_our_device(conn->uroce, &reply->route)) {
		native_conn_free(conn);
		return;
	}
	conn->listener = (struct uroce_listener *)(uintptr_t)reply->event.cookie;
	conn->peer = reply->route.dst;
	conn->terms.responder_resources = MIN(terms->responder_resources, LIMIT_RD_ATOMIC);
	conn->terms.initiator_depth = MIN(terms->initiator_depth, LIMIT_RD_ATOMIC);
	memcpy(conn->greeting, terms->private_data, sizeof(conn->greeting));
	native_conn_notify(conn, UROCE_CALLING);
}

/* Returns why the connection must end, or 0. */
static int on_event(struct uroce_conn *conn, const struct abi_cm_reply *reply)
{
	struct uroce *uroce = conn->uroce;
	int error;

	switch (reply->event.type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		if (!is_our_device(uroce, &reply->route))
			return -ENETUNREACH;
		return cm_command(uroce, conn->id,
				  (struct abi_cm_request){.op = ABI_CM_RESOLVE_ROUTE});
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return cm_command(
			uroce, conn->id,
			(struct abi_cm_request){.op = ABI_CM_CONNECT, .terms = conn->terms});
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		memcpy(conn->greeting, reply->event.terms.private_data, sizeof(conn->greeting));
		error = start_qp(conn, ABI_CM_ESTABLISH);
		if (!error)
			native_conn_established(conn);
		return error;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (conn->state == NATIVE_ACCEPTED)
			native_conn_established(conn);
		return 0;
	case RDMA_CM_EVENT_REJECTED:
		return conn->state == NATIVE_CONNECTING ? -ECONNREFUSED : -ECONNRESET;
	case RDMA_CM_EVENT_DISCONNECTED:
		return -ECONNRESET;
	default:
		return reply->event.status < 0 ? reply->event.status : -ECONNABORTED;
	}
}

int native_serve_cm(struct uroce *uroce)
{
	struct uroce_conn *spare = conn_new(uroce, NATIVE_CALLING);
	const struct abi_cm_request request = {.op = ABI_CM_GET_EVENT, .cookie = (uintptr_t)spare};
	struct abi_cm_reply reply;
	struct uroce_conn *conn;
	int error;

	if (!spare)
		return -ENOMEM;
	error = cm_call(uroce, uroce->cm_channel, request, &reply);
	if (!error && reply.event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		on_connect_request(spare, &reply);
		return 0;
	}
	native_conn_free(spare);
	if (error)
		return error;
	conn = (struct uroce_conn *)(uintptr_t)reply.event.cookie;
	error = on_event(conn, &reply);
	if (error)
		native_conn_end(conn, error);
	return 0;
}

void *uroce_context(const struct uroce_conn *conn)
{
	return conn->context;
}

const struct sockaddr *uroce_peer_address(const struct uroce_conn *conn)
{
	return &conn->peer.any;
}

const void *uroce_greeting(const struct uroce_conn *conn)
{
	return conn->greeting;
}
