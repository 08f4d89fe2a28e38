/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/stream/setup.h"

#include <sys/param.h>

#include "rdmacm/uroce/rdma_cma.h"
#include "rsocket/core/wait.h"
#include "rsocket/stream/state.h"

#define RESOLVE_MS 10000
#define RETRY_MAX 7
#define RNR_TIMER_640_US 12

/* A request past the backlog is refused, where TCP would let it wait. So the backlog is roomy. */
#define BACKLOG_MIN 128
#define BACKLOG_MAX 4096

static int errno_of(int result)
{
	return result < 0 ? -errno : 0;
}

static int set_option(struct rdma_cm_id *id, int name, void *value, size_t len)
{
	return errno_of(rdma_set_option(id, RDMA_OPTION_ID, name, value, len));
}

/* rdma_cm has another error for a port that is taken, if either address is a wildcard. */
static int bind_id(struct stream *stream, union address address)
{
	struct socket_options *options = &stream->sock->options;
	int error = set_option(stream->id, RDMA_OPTION_ID_AFONLY, &options->v6_only, sizeof(int));

	if (!error && options->reuse_address)
		error = set_option(stream->id, RDMA_OPTION_ID_REUSEADDR, &options->reuse_address,
				   sizeof(int));
	if (!error)
		error = errno_of(rdma_bind_addr(stream->id, &address.any));
	if (!error)
		stream_learn_local_address(stream);
	return error == -EADDRNOTAVAIL && address_is_wildcard(&address) ? -EADDRINUSE : error;
}

int stream_bind(struct rsocket *sock, const union address *address)
{
	struct stream *stream = sock->stream;

	if (stream->state != STREAM_IDLE || stream->bound.any.sa_family)
		return -EINVAL;

	const int error = stream->id ? bind_id(stream, *address) : -ENODEV;

	if (!error)
		stream->bound = *address;
	return error;
}

int stream_listen(struct rsocket *sock, int backlog)
{
	struct stream *stream = sock->stream;
	int error = stream->id ? 0 : -ENODEV;

	if (stream->state != STREAM_IDLE)
		return stream->state == STREAM_LISTENING ? 0 : -EINVAL;
	if (!error && !stream->bound.any.sa_family)
		error = stream_bind(sock, &(union address){.v6.sin6_family = sock->family});
	if (!error)
		error = errno_of(rdma_listen(stream->id, 0));
	if (error)
		return error == -EADDRNOTAVAIL ? -EADDRINUSE : error;
	stream->state = STREAM_LISTENING;
	stream->backlog = MIN(MAX(backlog, BACKLOG_MIN), BACKLOG_MAX);
	return 0;
}

int stream_accept(struct rsocket *sock, union address *peer)
{
	struct stream *listener = sock->stream;
	struct stream *stream = TAILQ_FIRST(&listener->established);

	if (listener->state != STREAM_LISTENING || listener->deaf)
		return -EINVAL;
	if (!stream)
		return sock->error ? -sock->error : -EAGAIN;
	socket_lock(stream->sock);

	const int fd = socket_publish(stream->sock);

	if (fd >= 0) {
		TAILQ_REMOVE(&listener->established, stream, link);
		listener->backlog++;
		*peer = stream->sock->peer;
	}
	socket_unlock(stream->sock);
	return fd;
}

int stream_connect(struct rsocket *sock, const union address *address)
{
	struct stream *stream = sock->stream;
	uint8_t traffic_class = sock->options.traffic_class;
	union address peer = *address;
	int error;

	if (stream->state != STREAM_IDLE)
		return stream->state == STREAM_CONNECTING ? -EALREADY : -EISCONN;
	error = -socket_take_error(sock);
	if (!error && !stream->id)
		error = -ENODEV;
	if (!error)
		error = set_option(stream->id, RDMA_OPTION_ID_TOS, &traffic_class, 1);
	if (!error)
		error = errno_of(rdma_resolve_addr(stream->id, NULL, &peer.any, RESOLVE_MS));
	if (error)
		return error;
	stream->state = STREAM_CONNECTING;
	return -EINPROGRESS;
}

/* Makes the connection, and sends the request or, given the peer's, the reply. */
static int send_hello(struct stream *stream, const struct rdma_conn_param *request)
{
	struct stream_hello hello;
	struct rdma_conn_param param = {
		.private_data = &hello,
		.private_data_len = sizeof(hello),
		.flow_control = 1,
		.retry_count = RETRY_MAX,
		.rnr_retry_count = RETRY_MAX,
	};
	int error = connection_open(stream->sock, stream->id, &hello, &stream->conn);

	if (!error && request)
		error = connection_greet(stream->conn, request);
	if (!error)
		error = errno_of(rdma_set_min_rnr_timer(stream->id, RNR_TIMER_640_US));
	if (error)
		return error;
	return errno_of(request ? rdma_accept(stream->id, &param)
				: rdma_connect(stream->id, &param));
}

/* Destroying the id of a request refuses it. */
static void take_request(struct stream *listener, const struct rdma_cm_event *event)
{
	const struct rsocket *like = listener->sock;
	struct rsocket *sock = listener->backlog && !listener->deaf
				       ? socket_create(like->ops, like->family, &like->options)
				       : NULL;
	int error = sock ? stream_init(sock) : -ENOMEM;

	if (error) {
		rdma_destroy_id(event->id);
	} else {
		event->id->context = sock->stream;
		sock->stream->id = event->id;
		sock->stream->state = STREAM_ACCEPTING;
		error = send_hello(sock->stream, &event->param.conn);
	}
	if (!sock)
		return;
	socket_unlock(sock);
	if (error) {
		stream_discard(sock);
		return;
	}
	sock->stream->listener = listener;
	TAILQ_INSERT_TAIL(&listener->accepting, sock->stream, link);
	listener->backlog--;
}

static void end_accepting(struct stream *stream, bool established)
{
	struct stream *listener = stream->listener;

	socket_lock(listener->sock);
	TAILQ_REMOVE(&listener->accepting, stream, link);
	stream->listener = NULL;
	if (established) {
		socket_lock(stream->sock);
		stream_establish(stream);
		socket_unlock(stream->sock);
		TAILQ_INSERT_TAIL(&listener->established, stream, link);
		socket_wake(listener->sock);
	} else {
		stream_discard(stream->sock);
		listener->backlog++;
	}
	socket_unlock(listener->sock);
}

static int continue_connecting(struct stream *stream, const struct rdma_cm_event *event)
{
	int error;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return errno_of(rdma_resolve_route(stream->id, RESOLVE_MS));
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		stream_learn_local_address(stream);
		return event->status ? event->status : send_hello(stream, NULL);
	case RDMA_CM_EVENT_ESTABLISHED:
		error = connection_greet(stream->conn, &event->param.conn);
		if (!error)
			stream_establish(stream);
		return error;
	case RDMA_CM_EVENT_ADDR_ERROR:
		return event->status == -ETIMEDOUT ? -EHOSTUNREACH : event->status;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENODEV;
	default:
		return event->status < 0 ? event->status : -ECONNREFUSED;
	}
}

/* An id serves one attempt, but a socket may try again. */
static void fail_connecting(struct stream *stream, int error)
{
	struct rsocket *sock = stream->sock;

	stream_drop_connection(stream);
	stream->state = STREAM_IDLE;
	sock->error = error;
	if (stream_create_id(sock) == 0 && stream->bound.any.sa_family &&
	    bind_id(stream, stream->bound))
		stream_drop_connection(stream);
}

static void on_event(const struct rdma_cm_event *event)
{
	const bool removed = event->event == RDMA_CM_EVENT_DEVICE_REMOVAL;
	struct stream *stream = event->id->context;
	struct rsocket *sock = stream->sock;
	int error;

	if (stream->listener) {
		end_accepting(stream, event->event == RDMA_CM_EVENT_ESTABLISHED);
		return;
	}
	socket_lock(sock);
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		take_request(stream, event);
	} else if (stream->state == STREAM_CONNECTING) {
		error = continue_connecting(stream, event);
		if (error)
			fail_connecting(stream, -error);
	} else if (stream->state != STREAM_CONNECTED) {
		sock->error = ENODEV;
	} else if (event->event != RDMA_CM_EVENT_TIMEWAIT_EXIT) {
		connection_end(stream->conn, removed ? ENODEV : ECONNRESET);
	}
	socket_wake(sock);
	socket_unlock(sock);
}

int stream_create_id(struct rsocket *sock)
{
	return service_create_id(on_event, sock->stream, &sock->stream->id);
}
