/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/events.h"

#include <stdlib.h>

#include "client/flush.h"
#include "client/srq.h"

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
		error = client_refuse("ibv_create_comp_channel", EMFILE,
				      "the process is out of descriptors");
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
	error = channel->verbs.refcnt ? client_refuse("ibv_destroy_comp_channel", EBUSY,
						      "a CQ still uses the channel")
				      : 0;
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
	const int error = client_source_next_event(context, &channel->pipe, &type, &object);

	if (error == -CLIENT_GONE && !client_is_inherited(context))
		object = client_flush_event(channel);
	*cq = object;
	return object ? 0 : error;
}

int client_get_async_event(struct client_context *context, struct ibv_async_event *event)
{
	uint32_t type = IBV_EVENT_DEVICE_FATAL;
	void *object = NULL;
	const int error = client_source_next_event(context, &context->async_events, &type, &object);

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
		client_source_ack(&client_cq_of(event->element.cq)->source, 1);
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		client_source_ack(&client_qp_of(event->element.qp)->source, 1);
		break;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		client_source_ack(&client_srq_of(event->element.srq)->source, 1);
		break;
	default:
		break;
	}
}
