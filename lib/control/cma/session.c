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
	int (*serve)(struct cma_request *req);
	enum subject subject;
	bool queues_event; /* as often as a program cares to ask */
} handlers[ABI_CM_OPS] = {
	[ABI_CM_CREATE_CHANNEL] = {cma_cmd_create_channel, NOTHING, false},
	[ABI_CM_GET_EVENT] = {cma_cmd_get_event, CHANNEL, false},
	[ABI_CM_CREATE_ID] = {cma_cmd_create_id, CHANNEL, false},
	[ABI_CM_DESTROY_ID] = {cma_cmd_destroy_id, ID, false},
	[ABI_CM_MIGRATE] = {cma_cmd_migrate, ID, false},
	[ABI_CM_SET_OPTION] = {cma_cmd_set_option, ID, false},
	[ABI_CM_BIND] = {cma_cmd_bind, ID, false},
	[ABI_CM_LISTEN] = {cma_cmd_listen, ID, false},
	[ABI_CM_RESOLVE_ADDR] = {cma_cmd_resolve_address, ID, true},
	[ABI_CM_RESOLVE_ROUTE] = {cma_cmd_resolve_route, ID, false},
	[ABI_CM_QP_ATTR] = {cma_cmd_qp_attr, ID, false},
	[ABI_CM_CONNECT] = {cma_cmd_connect, ID, false},
	[ABI_CM_ACCEPT] = {cma_cmd_accept, CONNECTION, false},
	[ABI_CM_REJECT] = {cma_cmd_reject, CONNECTION, false},
	[ABI_CM_ESTABLISH] = {cma_cmd_establish, CONNECTION, false},
	[ABI_CM_NOTIFY] = {cma_cmd_notify, CONNECTION, false},
	[ABI_CM_DISCONNECT] = {cma_cmd_disconnect, CONNECTION, false},
	[ABI_CM_JOIN] = {cma_cmd_join, ID, true},
	[ABI_CM_LEAVE] = {cma_cmd_leave, ID, false},
	[ABI_CM_DESTROY_CHANNEL] = {cma_cmd_destroy_channel, CHANNEL, false},
};

void *cma_handle_find(const struct cma_session *session, enum cma_handle_space space, uint32_t handle)
{
	return cm_index_find(&session->handles, (struct cm_key){.space = space, .number = handle});
}

uint32_t cma_handle_add(struct cma_session *session, enum cma_handle_space space,
		       struct cm_entry *entry, void *owner)
{
	do {
		session->last_handle++;
	} while (!session->last_handle || cma_handle_find(session, space, session->last_handle));
	cm_index_add(&session->handles, entry,
		     (struct cm_key){.space = space, .number = session->last_handle}, owner);
	return session->last_handle;
}

static bool find_subject(struct cma_request *req, enum subject subject)
{
	if (subject == NOTHING)
		return true;
	if (subject == CHANNEL) {
		req->channel =
			cma_handle_find(req->session, CMA_CHANNEL_HANDLE, req->cmd.handle);
		return req->channel != NULL;
	}
	req->id = cma_handle_find(req->session, CMA_ID_HANDLE, req->cmd.handle);
	if (!req->id)
		return false;
	req->channel = req->id->channel;
	return subject == ID || req->id->connection;
}

static int serve(struct cma_request *req, size_t len)
{
	const uint32_t op = req->cmd.op;

	if (len != sizeof(req->cmd))
		return -EINVAL;
	if (op >= ABI_CM_OPS)
		return -EOPNOTSUPP;
	if (!find_subject(req, handlers[op].subject))
		return -EINVAL;
	if (handlers[op].queues_event && req->session->event_count >= LIMIT_CM_IDS)
		return -ENOBUFS;

	const int error = handlers[op].serve(req);

	if (req->id)
		cma_id_describe(req->id, &req->reply.route);
	cma_set_timers(req->session->service);
	return error;
}

bool cma_session_read(struct cma_session *session)
{
	const int socket = session->client->socket;
	struct abi_fds unwanted;
	struct cma_request req;

	memset(&req, 0, sizeof(req));
	req.session = session;

	const ssize_t len =
		abi_message_receive(socket, &req.cmd, sizeof(req.cmd), &unwanted);

	abi_fds_close(&unwanted);
	if (len <= 0)
		return len == -EAGAIN;
	req.reply.error = -serve(&req, (size_t)len);

	const int error =
		abi_message_send(socket, &req.reply, sizeof(req.reply), &req.reply_fds);

	abi_fds_close(&req.reply_fds);
	return !error;
}

void cma_cmd_open(struct request *req)
{
	struct client *client = req->client;

	if (client->device) {
		request_fail(req, EBUSY, "a device is open on this connection");
		return;
	}

	struct cma_session *session = calloc(1, sizeof(*session));

	if (!session || cm_index_init(&session->handles, 0)) {
		free(session);
		request_fail(req, ENOMEM, "the daemon is out of memory");
		return;
	}
	session->service = client->engine->cm;
	session->client = client;
	client->cm = session;
}

void cma_session_close(struct cma_session *session)
{
	while (!LIST_EMPTY(&session->channels))
		cma_channel_destroy(LIST_FIRST(&session->channels));
	cm_index_free(&session->handles);
	free(session);
}
