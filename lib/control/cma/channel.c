/* SPDX-License-Identifier: BSD-3-Clause */
/* Event channels, and the events that wait on them. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/cma/state.h"

void cm_channel_destroy(struct cm_channel *channel)
{
	struct cm_session *session = channel->session;

	while (!LIST_EMPTY(&channel->ids))
		cm_id_destroy(LIST_FIRST(&channel->ids));
	close(channel->socket);
	close(channel->reader);
	cm_index_remove(&session->handles, &channel->by_handle);
	LIST_REMOVE(channel, link);
	session->channel_count--;
	free(channel);
	cm_service_set_timers(session->service);
}

int cm_serve_destroy_channel(struct cm_call *call)
{
	cm_channel_destroy(call->channel);
	return 0;
}

int cm_serve_create_channel(struct cm_call *call)
{
	struct cm_session *session = call->session;
	int ends[2];

	if (session->channel_count == LIMIT_CM_CHANNELS)
		return -EMFILE;

	struct cm_channel *channel = calloc(1, sizeof(*channel));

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
	call->reply.handle =
		cm_handle_add(session, CM_CHANNEL_HANDLE, &channel->by_handle, channel);
	call->reply_fds = (struct abi_fds){1, {ends[1]}};
	return 0;
}

static void take_token(struct cm_channel *channel)
{
	char token;

	if (channel->has_token)
		recv(channel->reader, &token, sizeof(token), MSG_DONTWAIT);
	channel->has_token = false;
}

/* The new token is in before the old one is out, so the descriptor stays readable. */
static void enqueue(struct cm_channel *channel, struct cm_queued *queued)
{
	TAILQ_INSERT_TAIL(&channel->events, queued, on_channel);
	if (send(channel->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1) {
		take_token(channel);
		channel->has_token = true;
	}
}

static void dequeue(struct cm_channel *channel, struct cm_queued *queued)
{
	TAILQ_REMOVE(&channel->events, queued, on_channel);
	if (TAILQ_EMPTY(&channel->events))
		take_token(channel);
}

struct cm_queued *cm_event_post(struct cm_id *id, enum rdma_cm_event_type type, int status)
{
	struct cm_queued *queued = calloc(1, sizeof(*queued));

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

void cm_event_drop(struct cm_queued *queued)
{
	struct cm_id *id = queued->id;

	dequeue(id->channel, queued);
	TAILQ_REMOVE(&id->events, queued, on_id);
	id->session->event_count--;
	if (queued->newcomer)
		cm_id_destroy(queued->newcomer);
	free(queued);
}

int cm_serve_get_event(struct cm_call *call)
{
	struct cm_queued *queued = TAILQ_FIRST(&call->channel->events);

	if (!queued)
		return -EAGAIN;
	call->id = queued->id;
	if (queued->newcomer) {
		call->id = queued->newcomer;
		call->reply.handle = cm_id_publish(call->id, call->channel, call->request.cookie);
		cm_claim(call->id->connection);
		queued->newcomer = NULL;
	}
	call->reply.event = queued->event;
	cm_event_drop(queued);
	return 0;
}

int cm_serve_migrate(struct cm_call *call)
{
	struct cm_channel *to =
		cm_handle_find(call->session, CM_CHANNEL_HANDLE, call->request.channel);
	struct cm_id *id = call->id;
	struct cm_queued *queued;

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
