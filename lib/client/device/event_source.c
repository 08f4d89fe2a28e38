/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/device/event_source.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/cq.h"
#include "client/flush.h"
#include "client/qp.h"
#include "client/srq.h"

static int compare_handles(const void *a, const void *b)
{
	const uint32_t left = ((const struct client_event_source *)a)->handle;
	const uint32_t right = ((const struct client_event_source *)b)->handle;

	return (left > right) - (left < right);
}

int client_source_create(struct client_context *context, struct client_event_source *source,
			 void *object, struct abi_request *request, struct abi_reply *reply)
{
	const int error = client_call(&context->connection, request, reply);
	struct client_event_source **node;

	if (error)
		return error;
	*source = (struct client_event_source){
		.handle = reply->handle,
		.object = object,
		.pipes[ABI_ASYNC_EVENTS].pipe = &context->async_events,
	};
	pthread_mutex_lock(&context->lock);
	node = tsearch(source, &context->event_sources, compare_handles);
	pthread_mutex_unlock(&context->lock);
	if (node)
		return 0;
	client_destroy(&context->connection, source->handle);
	return -ENOMEM;
}

static struct client_event_source *find_source(struct client_context *context, uint32_t handle)
{
	const struct client_event_source key = {.handle = handle};
	struct client_event_source **node = tfind(&key, &context->event_sources, compare_handles);

	return node ? *node : NULL;
}

static struct event_pipe_user *user_of(struct client_context *context, struct event_pipe *pipe,
				       uint32_t handle)
{
	struct client_event_source *source = find_source(context, handle);

	if (!source)
		return NULL;
	return &source->pipes[pipe == &context->async_events ? ABI_ASYNC_EVENTS
							     : ABI_COMPLETION_EVENTS];
}

/* Takes as many records off the pipe as the object has left in it, and holds those of others. */
static void withdraw_events(struct client_context *context, struct event_pipe_user *user,
			    uint32_t posted)
{
	struct abi_event event;

	event_pipe_forget(user);
	for (uint32_t left = posted - user->given; left && event_pipe_try_read(user->pipe, &event);
	     left--) {
		struct event_pipe_user *other = user_of(context, user->pipe, event.handle);

		if (other || !event.handle)
			event_pipe_hold(user->pipe, other, &event);
	}
}

int client_source_destroy(struct client_context *context, struct client_event_source *source)
{
	struct abi_request request = {.op = ABI_DESTROY, .handle = source->handle};
	struct abi_reply reply;
	const int error = client_call(&context->connection, &request, &reply);
	int cancel_state;

	if (error && error != -CLIENT_GONE)
		return error;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&context->lock);
	tdelete(source, &context->event_sources, compare_handles);
	for (enum abi_event_pipe i = 0; i < ABI_EVENT_PIPES; i++) {
		struct event_pipe_user *user = &source->pipes[i];

		withdraw_events(context, user, error ? user->given : reply.events_posted[i]);
	}
	while (source->unacknowledged > 0)
		pthread_cond_wait(&context->acknowledged, &context->lock);
	pthread_mutex_unlock(&context->lock);
	pthread_setcancelstate(cancel_state, NULL);
	return 0;
}

/* With the lock. Returns the object, which now lasts until the event is acknowledged; or NULL. */
static void *claim(struct client_context *context, uint32_t handle)
{
	struct client_event_source *source = find_source(context, handle);

	if (!source)
		return NULL;
	source->unacknowledged++;
	return source->object;
}

static void acknowledge(struct ibv_context *verbs, struct client_event_source *source, int count)
{
	struct client_context *context = client_context_of(verbs);

	if (client_is_inherited(context))
		return;
	pthread_mutex_lock(&context->lock);
	source->unacknowledged -= count;
	pthread_cond_broadcast(&context->acknowledged);
	pthread_mutex_unlock(&context->lock);
}

/* Turns a record into the oldest event that is still wanted. Returns false if there is none. */
static bool redeem(struct client_context *context, struct event_pipe *pipe, struct abi_event *event,
		   void **object)
{
	struct event_pipe_user *user;
	bool is_wanted;

	pthread_mutex_lock(&context->lock);
	user = user_of(context, pipe, event->handle);
	is_wanted = user || !event->handle;
	if (event_pipe_holds_any(pipe)) {
		if (is_wanted)
			event_pipe_hold(pipe, user, event);
		event_pipe_release(pipe, event);
		user = user_of(context, pipe, event->handle);
		is_wanted = true;
	}
	if (user)
		user->given++;
	*object = claim(context, event->handle);
	pthread_mutex_unlock(&context->lock);
	return is_wanted;
}

/* Waits for the next event of the port, the device or an object that is still there. */
static int next_event(struct client_context *context, struct event_pipe *pipe, uint32_t *type,
		      void **object)
{
	struct abi_event event;

	if (client_is_inherited(context))
		return -CLIENT_GONE;
	do {
		const ssize_t len = read(pipe->fd, &event, sizeof(event));

		if (len < 0)
			return -errno;
		if (len != sizeof(event)) {
			atomic_store(&context->connection.gone, true);
			return -CLIENT_GONE;
		}
	} while (!redeem(context, pipe, &event, object));
	*type = event.type;
	return 0;
}

int client_channel_create(struct client_context *context, struct client_channel **result)
{
	struct abi_request request = {.op = ABI_CREATE_CHANNEL};
	struct client_channel *channel = calloc(1, sizeof(*channel));
	struct abi_reply reply;
	struct abi_fds fds;
	int error;

	if (!channel)
		return -ENOMEM;
	error = client_call_fds(&context->connection, &request, NULL, &reply, &fds);
	if (!error && fds.count == 0) {
		client_destroy(&context->connection, reply.handle);
		error = -EMFILE;
	}
	if (error) {
		free(channel);
		return error;
	}
	channel->verbs.context = &context->extended.context;
	channel->verbs.fd = fds.list[0];
	event_pipe_init(&channel->pipe, fds.list[0]);
	channel->handle = reply.handle;
	*result = channel;
	return 0;
}

int client_channel_destroy(struct client_channel *channel)
{
	struct client_context *context = client_context_of(channel->verbs.context);
	int error;

	if (client_is_inherited(context))
		return 0;
	pthread_mutex_lock(&context->lock);
	error = channel->verbs.refcnt ? -EBUSY : 0;
	pthread_mutex_unlock(&context->lock);
	if (!error)
		error = client_destroy(&context->connection, channel->handle);
	if (error)
		return error;
	event_pipe_close(&channel->pipe);
	free(channel);
	return 0;
}

int client_get_cq_event(struct client_channel *channel, struct client_cq **cq)
{
	struct client_context *context = client_context_of(channel->verbs.context);
	void *object = NULL;
	uint32_t type;
	const int error = next_event(context, &channel->pipe, &type, &object);

	if (error == -CLIENT_GONE && !client_is_inherited(context)) {
		const uint32_t handle = client_flush_event(channel);

		pthread_mutex_lock(&context->lock);
		object = claim(context, handle);
		pthread_mutex_unlock(&context->lock);
	}
	*cq = object;
	return object ? 0 : error;
}

void client_ack_cq_events(struct client_cq *cq, unsigned int count)
{
	acknowledge(cq->verbs.context, &cq->source, (int)count);
}

int client_get_async_event(struct client_context *context, struct ibv_async_event *event)
{
	uint32_t type = IBV_EVENT_DEVICE_FATAL;
	void *object = NULL;
	const int error = next_event(context, &context->async_events, &type, &object);

	if (error && (error != -CLIENT_GONE || atomic_exchange(&context->told_gone, true)))
		return error;

	/* Every object starts with its verbs struct, so one pointer serves the whole union. */
	*event = (struct ibv_async_event){.element.cq = object, .event_type = type};
	if (!object && type != IBV_EVENT_DEVICE_FATAL)
		event->element.port_num = CLIENT_PORT;
	return 0;
}

void client_ack_async_event(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		client_ack_cq_events(client_cq_of(event->element.cq), 1);
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		acknowledge(event->element.qp->context, &client_qp_of(event->element.qp)->source,
			    1);
		break;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		acknowledge(event->element.srq->context, &client_srq_of(event->element.srq)->source,
			    1);
		break;
	default:
		break;
	}
}
