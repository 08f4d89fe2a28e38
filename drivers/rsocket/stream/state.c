/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/stream/state.h"

#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

static void probe(struct service_source *source)
{
	struct stream *stream = (struct stream *)source;
	uint64_t expirations;

	socket_lock(stream->sock);
	if (read(source->fd, &expirations, sizeof(expirations)) > 0)
		connection_probe(stream->conn);
	socket_unlock(stream->sock);
}

int stream_keep_alive(struct stream *stream)
{
	const struct socket_options *options = &stream->sock->options;
	const struct timespec period = {.tv_sec = options->keep_alive ? options->keep_idle : 0};
	struct service_source *timer = &stream->keep_alive;

	if (stream->state != STREAM_CONNECTED || (timer->fd < 0 && !options->keep_alive))
		return 0;
	if (timer->fd < 0) {
		timer->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

		const int error = timer->fd < 0 ? -errno : service_add(timer);

		if (error)
			return error;
	}
	return timerfd_settime(timer->fd, 0, &(struct itimerspec){period, period}, NULL) ? -errno
											 : 0;
}

int stream_init(struct rsocket *sock)
{
	struct stream *stream = sock->stream = malloc(sizeof(*stream));

	if (!stream)
		return -ENOMEM;
	*stream = (struct stream){.keep_alive = {-1, probe}, .sock = sock};
	iomaps_init(&stream->iomaps);
	TAILQ_INIT(&stream->accepting);
	TAILQ_INIT(&stream->established);
	return 0;
}

void stream_learn_local_address(struct stream *stream)
{
	address_import(&stream->sock->local, rdma_get_local_addr(stream->id),
		       sizeof(union address));
}

void stream_establish(struct stream *stream)
{
	struct rsocket *sock = stream->sock;

	stream->state = STREAM_CONNECTED;
	stream_learn_local_address(stream);
	address_import(&sock->peer, rdma_get_peer_addr(stream->id), sizeof(union address));
	LIST_INSERT_HEAD(&sock->endpoints, &stream->conn->endpoint, link);

	const int error = stream_keep_alive(stream);

	if (error)
		connection_end(stream->conn, -error);
}

void stream_drop_connection(struct stream *stream)
{
	iomaps_clear(&stream->iomaps);
	if (stream->conn)
		connection_close(stream->conn);
	if (stream->id)
		rdma_destroy_id(stream->id);
	stream->conn = NULL;
	stream->id = NULL;
}

static void discard_all(struct stream_queue *queue)
{
	for (struct stream *stream = TAILQ_FIRST(queue), *next; stream; stream = next) {
		next = TAILQ_NEXT(stream, link);
		stream_discard(stream->sock);
	}
}

void stream_free(struct stream *stream)
{
	if (!stream)
		return;
	discard_all(&stream->accepting);
	discard_all(&stream->established);
	if (stream->keep_alive.fd >= 0) {
		service_remove(&stream->keep_alive);
		close(stream->keep_alive.fd);
	}
	stream_drop_connection(stream);
	free(stream);
}

void stream_discard(struct rsocket *sock)
{
	socket_lock(sock);
	stream_free(sock->stream);
	socket_free(sock);
	socket_unlock(sock);
}
