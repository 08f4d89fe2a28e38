/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/stream/stream.h"

#include <poll.h>

#include "rsocket/stream/setup.h"
#include "rsocket/stream/state.h"

#define DEFAULT_SEGMENT 1024

/* The service's lock comes first. No other call can find a socket that is opening or closing. */
static void add_service_lock(struct rsocket *sock)
{
	pthread_mutex_unlock(&sock->lock);
	service_lock();
	pthread_mutex_lock(&sock->lock);
}

static int stream_open(struct rsocket *sock)
{
	add_service_lock(sock);

	int error = stream_init(sock);

	if (!error)
		error = stream_create_id(sock);
	service_unlock();
	return error;
}

static void stream_close(struct rsocket *sock)
{
	add_service_lock(sock);
	stream_free(sock->stream);
	service_unlock();
}

static struct connection *connection_of(const struct rsocket *sock)
{
	return sock->stream->state == STREAM_CONNECTED ? sock->stream->conn : NULL;
}

static int check_connected(const struct rsocket *sock)
{
	if (connection_of(sock))
		return 0;
	if (sock->stream->state == STREAM_CONNECTING)
		return -EAGAIN;
	return sock->error ? -sock->error : -ENOTCONN;
}

static int prepare_to_send(struct rsocket *sock)
{
	const int error = check_connected(sock);

	return error ? error : iomaps_publish(&sock->stream->iomaps, sock->stream->conn);
}

static ssize_t stream_send(struct rsocket *sock, struct transfer *transfer)
{
	const int error = prepare_to_send(sock);

	return error ? error : connection_send(sock->stream->conn, transfer);
}

ssize_t stream_write_mapped(struct rsocket *sock, struct transfer *transfer)
{
	const int error = prepare_to_send(sock);

	return error ? error : iomaps_write(sock->stream->conn, transfer);
}

static ssize_t stream_receive(struct rsocket *sock, struct transfer *transfer)
{
	const int error = check_connected(sock);

	transfer->address = sock->peer;
	return error ? error : connection_receive(sock->stream->conn, transfer);
}

static int stream_shutdown(struct rsocket *sock, bool reading, bool writing)
{
	struct stream *stream = sock->stream;

	if (stream->state == STREAM_LISTENING && reading)
		stream->deaf = true;
	else if (stream->state == STREAM_CONNECTED)
		connection_shutdown(stream->conn, reading, writing);
	else
		return -ENOTCONN;
	return 0;
}

static void stream_progress(struct rsocket *sock)
{
	if (connection_of(sock))
		connection_progress(sock->stream->conn);
}

static short stream_events(const struct rsocket *sock)
{
	const struct stream *stream = sock->stream;

	if (stream->state == STREAM_CONNECTED)
		return connection_events(stream->conn);
	if (stream->state == STREAM_IDLE || stream->deaf)
		return POLLOUT | POLLHUP | (sock->error ? POLLIN : 0);
	return TAILQ_EMPTY(&stream->established) ? 0 : POLLIN;
}

static bool stream_is_sending(const struct rsocket *sock)
{
	const struct connection *conn = connection_of(sock);

	return conn && conn->outstanding && !conn->peer_gone;
}

const struct socket_ops stream_ops = {
	.type = SOCK_STREAM,
	.open = stream_open,
	.bind = stream_bind,
	.connect = stream_connect,
	.shutdown = stream_shutdown,
	.send = stream_send,
	.receive = stream_receive,
	.progress = stream_progress,
	.events = stream_events,
	.is_sending = stream_is_sending,
	.close = stream_close,
};

bool stream_is_sized(const struct rsocket *sock)
{
	return sock->stream->state > STREAM_LISTENING;
}

int stream_apply_options(struct rsocket *sock)
{
	return stream_keep_alive(sock->stream);
}

void stream_describe(const struct rsocket *sock, struct tcp_info *info)
{
	static const uint8_t states[] = {
		[STREAM_IDLE] = TCP_CLOSE,
		[STREAM_LISTENING] = TCP_LISTEN,
		[STREAM_CONNECTING] = TCP_SYN_SENT,
		[STREAM_ACCEPTING] = TCP_SYN_RECV,
		[STREAM_CONNECTED] = TCP_ESTABLISHED,
	};
	const struct connection *conn = connection_of(sock);
	const uint32_t mtu = conn ? 128U << sock->stream->id->route.path_rec->mtu : DEFAULT_SEGMENT;

	*info = (struct tcp_info){
		.tcpi_state =
			conn && conn->peer_shut ? TCP_CLOSE_WAIT : states[sock->stream->state],
		.tcpi_snd_mss = mtu,
		.tcpi_rcv_mss = mtu,
	};
}

int stream_map(struct rsocket *sock, void *buf, size_t len, bool remote, uint64_t offset)
{
	const struct connection *conn = connection_of(sock);

	return conn ? iomaps_add(&sock->stream->iomaps, conn, buf, len, remote, offset) : -ENOTCONN;
}

int stream_unmap(struct rsocket *sock, const void *buf, size_t len)
{
	return iomaps_remove(&sock->stream->iomaps, buf, len);
}
