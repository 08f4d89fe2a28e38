/* SPDX-License-Identifier: BSD-3-Clause */
/* A client that speaks abi/cm.h: its handles, and the way of its requests. */
#include <stdlib.h>

#include "control/cma/state.h"

/* What a request's handle must name. */
enum subject {
	NOTHING,
	CHANNEL,
	ID,
	CONNECTION, /* an id that has one */
};

static const struct {
	int (*serve)(struct cm_call *call);
	enum subject subject;
	bool queues_event; /* as often as a program cares to ask */
} handlers[ABI_CM_OPS] = {
	[ABI_CM_CREATE_CHANNEL] = {cm_serve_create_channel, NOTHING, false},
	[ABI_CM_GET_EVENT] = {cm_serve_get_event, CHANNEL, false},
	[ABI_CM_CREATE_ID] = {cm_serve_create_id, CHANNEL, false},
	[ABI_CM_DESTROY_ID] = {cm_serve_destroy_id, ID, false},
	[ABI_CM_MIGRATE] = {cm_serve_migrate, ID, false},
	[ABI_CM_SET_OPTION] = {cm_serve_set_option, ID, false},
	[ABI_CM_BIND] = {cm_serve_bind, ID, false},
	[ABI_CM_LISTEN] = {cm_serve_listen, ID, false},
	[ABI_CM_RESOLVE_ADDR] = {cm_serve_resolve_address, ID, true},
	[ABI_CM_RESOLVE_ROUTE] = {cm_serve_resolve_route, ID, false},
	[ABI_CM_QP_ATTR] = {cm_serve_qp_attr, ID, false},
	[ABI_CM_CONNECT] = {cm_serve_connect, ID, false},
	[ABI_CM_ACCEPT] = {cm_serve_accept, CONNECTION, false},
	[ABI_CM_REJECT] = {cm_serve_reject, CONNECTION, false},
	[ABI_CM_ESTABLISH] = {cm_serve_establish, CONNECTION, false},
	[ABI_CM_NOTIFY] = {cm_serve_notify, CONNECTION, false},
	[ABI_CM_DISCONNECT] = {cm_serve_disconnect, CONNECTION, false},
	[ABI_CM_JOIN] = {cm_serve_join, ID, true},
	[ABI_CM_LEAVE] = {cm_serve_leave, ID, false},
	[ABI_CM_DESTROY_CHANNEL] = {cm_serve_destroy_channel, CHANNEL, false},
};

void *cm_handle_find(const struct cm_session *session, enum cm_handle_space space, uint32_t handle)
{
	return cm_index_find(&session->handles, (struct cm_key){.space = space, .number = handle});
}

uint32_t cm_handle_add(struct cm_session *session, enum cm_handle_space space,
		       struct cm_entry *entry, void *owner)
{
	do {
		session->last_handle++;
	} while (!session->last_handle || cm_handle_find(session, space, session->last_handle));
	cm_index_add(&session->handles, entry,
		     (struct cm_key){.space = space, .number = session->last_handle}, owner);
	return session->last_handle;
}

static bool find_subject(struct cm_call *call, enum subject subject)
{
	if (subject == NOTHING)
		return true;
	if (subject == CHANNEL) {
		call->channel =
			cm_handle_find(call->session, CM_CHANNEL_HANDLE, call->request.handle);
		return call->channel != NULL;
	}
	call->id = cm_handle_find(call->session, CM_ID_HANDLE, call->request.handle);
	if (!call->id)
		return false;
	call->channel = call->id->channel;
	return subject == ID || call->id->connection;
}

static int serve(struct cm_call *call, size_t len)
{
	const uint32_t op = call->request.op;

	if (len != sizeof(call->request))
		return -EINVAL;
	if (op >= ABI_CM_OPS)
		return -EOPNOTSUPP;
	if (!find_subject(call, handlers[op].subject))
		return -EINVAL;
	if (handlers[op].queues_event && call->session->event_count >= LIMIT_CM_IDS)
		return -ENOBUFS;

	const int error = handlers[op].serve(call);

	if (call->id)
		cm_id_describe(call->id, &call->reply.route);
	cm_service_set_timers(call->session->service);
	return error;
}

bool cm_session_read(struct cm_session *session)
{
	const int socket = session->client->socket;
	struct abi_fds unwanted;
	struct cm_call call;

	memset(&call, 0, sizeof(call));
	call.session = session;

	const ssize_t len =
		abi_message_receive(socket, &call.request, sizeof(call.request), &unwanted);

	abi_fds_close(&unwanted);
	if (len <= 0)
		return len == -EAGAIN;
	call.reply.error = -serve(&call, (size_t)len);

	const int error =
		abi_message_send(socket, &call.reply, sizeof(call.reply), &call.reply_fds);

	abi_fds_close(&call.reply_fds);
	return !error;
}

void cm_session_serve_open(struct call *call)
{
	struct client *client = call->client;

	if (client->device) {
		call_refuse(call, EBUSY, "a device is open on this connection");
		return;
	}

	struct cm_session *session = calloc(1, sizeof(*session));

	if (!session || cm_index_init(&session->handles, 0)) {
		free(session);
		call_refuse(call, ENOMEM, "the daemon is out of memory");
		return;
	}
	session->service = client->engine->cm;
	session->client = client;
	client->cm = session;
}

void cm_session_close(struct cm_session *session)
{
	while (!LIST_EMPTY(&session->channels))
		cm_channel_destroy(LIST_FIRST(&session->channels));
	cm_index_free(&session->handles);
	free(session);
}
