/* SPDX-License-Identifier: BSD-3-Clause */
/* Fetching events, and doing for the program what each calls for. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "newer.h"
#include "rdmacm.h"

/* Once the daemon has gone, each id gets one RDMA_CM_EVENT_DEVICE_REMOVAL. */
static int synthesize_removal(const struct channel *channel,
			      const struct rdma_event_channel *public, struct abi_cm_reply *reply)
{
	struct id *id;

	LIST_FOREACH(id, &channel->session->ids, link) {
		if (id->public.channel != public || id->removed)
			continue;
		id->removed = true;
		reply->event = (struct abi_cm_event){.cookie = (uintptr_t)id,
						     .type = RDMA_CM_EVENT_DEVICE_REMOVAL};
		return 0;
	}
	return -ENODEV;
}

static void adopt_request(struct id *id, struct cm_event *event, const struct abi_cm_reply *reply)
{
	struct rdma_cm_id *listener = &event->holder->public;
	const struct abi_cm_terms *terms = &reply->event.terms;

	id->public.context = listener->context;
	id->public.ps = listener->ps;
	id->public.qp_type = listener->qp_type;
	id->responder_resources = terms->responder_resources;
	id->initiator_depth = terms->initiator_depth;
	id_adopt(id, listener->channel, reply->handle);
	event->public.listen_id = listener;
	event->public.id = &id->public;
}

/* With the lock, so that the id can't be destroyed before the event holds it. */
static int fetch(const struct channel *channel, const struct rdma_event_channel *public,
		 struct cm_event *event, struct abi_cm_reply *reply)
{
	struct id *spare = calloc(1, sizeof(*spare));

	if (!spare)
		return -ENOMEM;

	const struct abi_cm_request request = {
		.op = ABI_CM_GET_EVENT,
		.handle = channel->handle,
		.cookie = (uintptr_t)spare,
	};
	int error = client_cm_call(&channel->session->connection, &request, reply);

	if (error == -CLIENT_GONE)
		error = synthesize_removal(channel, public, reply);
	if (error) {
		free(spare);
		return error;
	}

	const enum rdma_cm_event_type type = reply->event.type;

	event->holder = (struct id *)(uintptr_t)reply->event.cookie;
	event->holder->unacknowledged++;
	event->public.id = &event->holder->public;
	event->public.event = type;
	event->public.status = reply->event.status;
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
		adopt_request(spare, event, reply);
	else
		free(spare);
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST || type == RDMA_CM_EVENT_ROUTE_RESOLVED)
		event->public.status = id_learn_route(id_of(event->public.id), &reply->route);
	return 0;
}

static void copy_parameters(struct cm_event *event, const struct abi_cm_event *from)
{
	const struct abi_cm_terms *terms = &from->terms;
	const void *data = terms->private_len ? event->private_data : NULL;

	if (from->type == ABI_CM_EVENT_USER) {
		memcpy(&event->public.param, &from->argument, sizeof(from->argument));
		return;
	}
	memcpy(event->private_data, terms->private_data, sizeof(event->private_data));
	if (event->public.id->qp_type == IBV_QPT_UD) {
		event->public.param.ud = (struct rdma_ud_param){
			.private_data = data,
			.private_data_len = terms->private_len,
			.ah_attr = from->ah,
			.qp_num = terms->qpn,
			.qkey = terms->qkey,
		};
		return;
	}
	event->public.param.conn = (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = terms->private_len,
		.responder_resources = terms->responder_resources,
		.initiator_depth = terms->initiator_depth,
		.flow_control = terms->flow_control,
		.retry_count = terms->retry_count,
		.rnr_retry_count = terms->rnr_retry_count,
		.srq = terms->srq,
		.qp_num = terms->qpn,
	};
}

static void learn_ece(struct id *id, const struct abi_cm_terms *terms)
{
	id->remote_ece.vendor_id = terms->ece_vendor;
	id->remote_ece.options = terms->ece_options;
}

/* A request that we can't take up is refused, and the program hears nothing of it. */
static bool on_request(struct rdma_cm_event *event)
{
	if (!event->status &&
	    (!id_of(event->listen_id)->synchronous || rdma_migrate_id(event->id, NULL) == 0))
		return true;
	rdma_destroy_id(event->id);
	return false;
}

/* With no QP of its own, the program moves one itself and calls rdma_establish(). */
static void on_response(struct rdma_cm_event *event)
{
	if (!event->id->qp)
		return;
	event->status = connect_confirm(event->id);
	event->event = event->status ? RDMA_CM_EVENT_CONNECT_ERROR : RDMA_CM_EVENT_ESTABLISHED;
	id_of(event->id)->failed = event->status != 0;
}

/* Returns whether the program gets the event. */
static bool act_on(struct rdma_cm_event *event, const struct abi_cm_event *from)
{
	struct id *id = id_of(event->id);

	switch (event->event) {
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		learn_ece(id, &from->terms);
		return on_request(event);
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		learn_ece(id, &from->terms);
		on_response(event);
		return true;
	case RDMA_CM_EVENT_REJECTED:
		qp_fail(event->id);
		return !id->failed;
	case RDMA_CM_EVENT_DISCONNECTED:
		return !id->failed;
	case RDMA_CM_EVENT_MULTICAST_JOIN:
		return multicast_on_join(id, from, event);
	default:
		return true;
	}
}

/* -EAGAIN if there was no event for the program after all. */
static int take(const struct channel *channel, const struct rdma_event_channel *public,
		struct rdma_cm_event **taken)
{
	struct cm_event *event = calloc(1, sizeof(*event));
	struct abi_cm_reply reply;

	if (!event)
		return -ENOMEM;
	cm_lock();

	const int error = fetch(channel, public, event, &reply);

	cm_unlock();
	if (error) {
		free(event);
		return error;
	}
	copy_parameters(event, &reply.event);
	if (!act_on(&event->public, &reply.event)) {
		rdma_ack_cm_event(&event->public);
		return -EAGAIN;
	}
	*taken = &event->public;
	return 0;
}

/*
 * Programs such as rping destroy a channel while a thread is still fetching from it, and take that
 * thread's failure for their own. On Linux it goes on waiting, so it does here.
 */
static int block_until_signal(void)
{
	pause();
	return result(-EINTR);
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	struct channel copy;
	int error;

	if (!channel || !event)
		return refuse(EINVAL, "channel or event is NULL");
	if (!channel_copy(channel, &copy))
		return block_until_signal();
	if (copy.session->connection.inherited)
		return result(-CLIENT_GONE);
	do {
		error = client_cm_wait(copy.public.fd);
		if (error)
			break;
		error = take(&copy, channel, event);
	} while (error == -EAGAIN);
	if (error && error != -EAGAIN && error != -EINTR && !channel_copy(channel, &copy))
		return block_until_signal();
	return result(error);
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
	if (!event)
		return refuse(EINVAL, "event is NULL");
	cm_lock();
	acknowledge(((struct cm_event *)event)->holder);
	cm_unlock();
	free(event);
	return 0;
}

int cm_write_cm_event(struct rdma_cm_id *id, int event, int status, uint64_t argument)
{
	const struct abi_cm_request request = {
		.op = ABI_CM_WRITE_EVENT,
		.written = {ABI_CM_EVENT_USER, status, argument},
	};

	return result(id && event == ABI_CM_EVENT_USER
			      ? id_call(id, request)
			      : client_refuse("rdma_write_cm_event", EINVAL,
					      "it needs an id, and RDMA_CM_EVENT_USER"));
}

void id_release_event(struct rdma_cm_id *id)
{
	if (id->event)
		rdma_ack_cm_event(id->event);
	id->event = NULL;
}

int id_complete(struct rdma_cm_id *id, int error)
{
	if (error || !id_of(id)->synchronous)
		return result(error);
	id_release_event(id);
	if (rdma_get_cm_event(id->channel, &id->event))
		return -1;
	if (id->event->event == RDMA_CM_EVENT_REJECTED)
		return result(-ECONNREFUSED);
	if (id->event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		return result(-ENODEV);
	return result(-abs(id->event->status));
}

const char *rdma_event_str(enum rdma_cm_event_type event)
{
#define NAME(suffix) [RDMA_CM_EVENT_##suffix] = "RDMA_CM_EVENT_" #suffix
	static const char *const names[] = {
		NAME(ADDR_RESOLVED),
		NAME(ADDR_ERROR),
		NAME(ROUTE_RESOLVED),
		NAME(ROUTE_ERROR),
		NAME(CONNECT_REQUEST),
		NAME(CONNECT_RESPONSE),
		NAME(CONNECT_ERROR),
		NAME(UNREACHABLE),
		NAME(REJECTED),
		NAME(ESTABLISHED),
		NAME(DISCONNECTED),
		NAME(DEVICE_REMOVAL),
		NAME(MULTICAST_JOIN),
		NAME(MULTICAST_ERROR),
		NAME(ADDR_CHANGE),
		NAME(TIMEWAIT_EXIT),
		[ABI_CM_EVENT_ADDRINFO_RESOLVED] = "RDMA_CM_EVENT_ADDRINFO_RESOLVED",
		[ABI_CM_EVENT_ADDRINFO_ERROR] = "RDMA_CM_EVENT_ADDRINFO_ERROR",
	};
#undef NAME

	return (size_t)event < sizeof(names) / sizeof(names[0]) ? names[event] : "UNKNOWN EVENT";
}
