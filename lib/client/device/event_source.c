/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/device/event_source.h"

#include <search.h>
#include <unistd.h>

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
		.context = context,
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

int client_source_destroy(struct client_context *context, struct client_event_source *source,
			  uint32_t handle)
{
	struct abi_request request = {.op = ABI_DESTROY,
				      .handle = handle == source->handle ? handle : 0};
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

void *client_source_claim(struct client_context *context, uint32_t handle)
{
	struct client_event_source *source = find_source(context, handle);

	if (!source)
		return NULL;
	source->unacknowledged++;
	return source->object;
}

void client_source_ack(struct client_event_source *source, int count)
{
	struct client_context *context = source->context;

	if (client_is_inherited(context))
		return;
	pthread_mutex_lock(&context->lock);
	source->unacknowledged -= count;
	pthread_cond_broadcast(&context->acknowledged);
	pthread_mutex_unlock(&context->lock);
}

/* Turns a record into the oldest event that is still wanted. Returns false if there is none. */
static bool take_oldest_event(struct client_context *context, struct event_pipe *pipe,
			      struct abi_event *event, void **object)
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
	*object = client_source_claim(context, event->handle);
	pthread_mutex_unlock(&context->lock);
	return is_wanted;
}

int client_source_next_event(struct client_context *context, struct event_pipe *pipe,
			     uint32_t *type, void **object)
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
	} while (!take_oldest_event(context, pipe, &event, object));
	*type = event.type;
	return 0;
}
