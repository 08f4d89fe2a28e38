/* SPDX-License-Identifier: BSD-3-Clause */
/* Event channels, and the events that wait on them. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/cma/state.h"

void cma_channel_destroy(struct cma_channel *channel)
{
	struct cma_session *session = channel->session;

	while (!LIST_EMPTY(&channel->ids))
		cma_id_destroy(LIST_FIRST(&channel->ids));
	close(channel->socket);
	close(channel->reader);
	cm_index_remove(&session->handles, &channel->by_handle);
	LIST_REMOVE(channel, link);
	session->channel_count--;
	free(channel);
	cma_set_timers(session->service);
}

int cma_cmd_destroy_channel(struct cma_request *req)
{
	cma_channel_destroy(req->channel);
	return 0;
}

int cma_cmd_create_channel(struct cma_request *req)
{
	struct cma_session *session = req->session;
	int ends[2];

	if (session->channel_count == LIMIT_CM_CHANNELS)
		return -EMFILE;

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

static void take_token(struct cma_channel *channel)
{
	char token;

	if (channel->has_token)
		recv(channel->reader, &token, sizeof(token), MSG_DONTWAIT);
	channel->has_token = false;
}

/* The new token is in before the old one is out, so the descriptor stays readable. */
static void enqueue(struct cma_channel *channel, struct cma_event *queued)
{
	TAILQ_INSERT_TAIL(&channel->events, queued, on_channel);
	if (send(channel->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1) {
		take_token(channel);
		channel->has_token = true;
	}
}

static void dequeue(struct cma_channel *channel, struct cma_event *queued)
{
	TAILQ_REMOVE(&channel->events, queued, on_channel);
	if (TAILQ_EMPTY(&channel->events))
		take_token(channel);
}

struct cma_event *cma_event_post(struct cma_id *id, enum rdma_cm_event_type type, int status)
{
	struct cma_event *queued = calloc(1, sizeof(*queued));

	if (!queued) {
		if (id->device)
			id->device->device->events_lost++;
		return NULL;
	}
	queued->id = id;
	queued->event.cookie = id->cookie;
	queued->event.type = type;
	queued->event.status = status;
	TAILQ_INSERT_TAIL(&id->events, queued, on_id);
	id->session->event_count++;
	enqueue(id->channel, queued);
	return queued;
}

void cma_event_drop(struct cma_event *queued)
{
	struct cma_id *id = queued->id;

	dequeue(id->channel, queued);
	TAILQ_REMOVE(&id->events, queued, on_id);
	id->session->event_count--;
	if (queued->child)
		cma_id_destroy(queued->child);
	free(queued);
}

int cma_cmd_get_event(struct cma_request *req)
{
	struct cma_event *queued = TAILQ_FIRST(&req->channel->events);

	if (!queued)
		return -EAGAIN;
	req->id = queued->id;
	if (queued->child) {
		req->id = queued->child;
		req->reply.handle = cma_id_publish(req->id, req->channel, req->cmd.cookie);
		cm_claim(req->id->connection);
		queued->child = NULL;
	}
	req->reply.event = queued->event;
	cma_event_drop(queued);
	return 0;
}

int cma_cmd_migrate(struct cma_request *req)
{
	struct cma_channel *to =
		cma_handle_find(req->session, CMA_CHANNEL_HANDLE, req->cmd.channel);
	struct cma_id *id = req->id;
	struct cma_event *queued;

	if (!to)
		return -EINVAL;
	TAILQ_FOREACH(queued, &id->events, on_id) {
		dequeue(id->channel, queued);
		enqueue(to, queued);
	}
	LIST_REMOVE(id, link);
	LIST_INSERT_HEAD(&to->ids, id, link);
	id->channel = to;
	return 0;
}
