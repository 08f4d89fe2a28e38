/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cma/channel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

void cma_channel_free(struct cma_channel *channel)
{
	struct cma_session *session = channel->session;

	close(channel->socket);
	close(channel->reader);
	cm_index_remove(&session->handles, &channel->by_handle);
	LIST_REMOVE(channel, link);
	session->channel_count--;
	free(channel);
}

int cma_cmd_create_channel(struct cma_request *req)
{
	struct cma_session *session = req->session;
	int ends[2];

	if (session->channel_count == LIMIT_CM_CHANNELS)
		return cma_refuse(
			req->session, EMFILE,
			"a process may have %d channels, and each synchronous id takes one",
			LIMIT_CM_CHANNELS);

	struct cma_channel *channel = calloc(1, sizeof(*channel));

	if (!channel || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
		const int error = -errno;

		free(channel);
		return error;
	}
	channel->reader = fcntl(ends[1], F_DUPFD_CLOEXEC, 0);
	if (channel->reader < 0) {
		close(ends[0]);
		close(ends[1]);
		free(channel);
		return -EMFILE;
	}
	channel->session = session;
	channel->socket = ends[0];
	TAILQ_INIT(&channel->events);
	LIST_INSERT_HEAD(&session->channels, channel, link);
	session->channel_count++;
	req->reply.handle =
		cma_handle_add(session, CMA_CHANNEL_HANDLE, &channel->by_handle, channel);
	req->reply_fds = (struct abi_fds){1, {ends[1]}};
	return 0;
}

static void drain(struct cma_channel *channel)
{
	char byte;

	if (channel->is_readable)
		recv(channel->reader, &byte, sizeof(byte), MSG_DONTWAIT);
	channel->is_readable = false;
}

/* Each event sends a byte, for edge-triggered pollers, before the previous byte is drained. */
void cma_channel_enqueue(struct cma_channel *channel, struct cma_event *queued)
{
	TAILQ_INSERT_TAIL(&channel->events, queued, on_channel);
	if (send(channel->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1) {
		drain(channel);
		channel->is_readable = true;
	}
}

void cma_channel_dequeue(struct cma_channel *channel, struct cma_event *queued)
{
	TAILQ_REMOVE(&channel->events, queued, on_channel);
	if (TAILQ_EMPTY(&channel->events))
		drain(channel);
}
