/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cma/requests.h"

#include <stdlib.h>

#include "control/cma/cma.h"
#include "control/cma/connect.h"
#include "control/cma/ports.h"
#include "control/cma/resolve.h"

static void destroy_channel(struct cma_channel *channel)
{
	while (!LIST_EMPTY(&channel->ids))
		cma_id_destroy(LIST_FIRST(&channel->ids));
	cma_channel_free(channel);
}

static int cma_cmd_destroy_channel(struct cma_request *req)
{
	destroy_channel(req->channel);
	return 0;
}

/* What a request's handle must name. */
enum subject {
	NOTHING,
	CHANNEL,
	ID,
	CONNECTION, /* an id that has one */
};

static const struct {
	const char *verb;
	int (*handle)(struct cma_request *req);
	enum subject subject;
	bool queues_event; /* A program can repeat it, and each time an event is queued. */
} handlers[ABI_CM_OPS] = {
	[ABI_CM_CREATE_CHANNEL] = {"rdma_create_event_channel", cma_cmd_create_channel, NOTHING,
				   false},
	[ABI_CM_GET_EVENT] = {"rdma_get_cm_event", cma_cmd_get_event, CHANNEL, false},
	[ABI_CM_CREATE_ID] = {"rdma_create_id", cma_cmd_create_id, CHANNEL, false},
	[ABI_CM_DESTROY_ID] = {"rdma_destroy_id", cma_cmd_destroy_id, ID, false},
	[ABI_CM_MIGRATE] = {"rdma_migrate_id", cma_cmd_migrate, ID, false},
	[ABI_CM_SET_OPTION] = {"rdma_set_option", cma_cmd_set_option, ID, false},
	[ABI_CM_BIND] = {"rdma_bind_addr", cma_cmd_bind, ID, false},
	[ABI_CM_LISTEN] = {"rdma_listen", cma_cmd_listen, ID, false},
	[ABI_CM_RESOLVE_ADDR] = {"rdma_resolve_addr", cma_cmd_resolve_address, ID, true},
	[ABI_CM_RESOLVE_ROUTE] = {"rdma_resolve_route", cma_cmd_resolve_route, ID, false},
	[ABI_CM_QP_ATTR] = {"rdma_init_qp_attr", cma_cmd_qp_attr, ID, false},
	[ABI_CM_CONNECT] = {"rdma_connect", cma_cmd_connect, ID, false},
	[ABI_CM_ACCEPT] = {"rdma_accept", cma_cmd_accept, CONNECTION, false},
	[ABI_CM_REJECT] = {"rdma_reject", cma_cmd_reject, CONNECTION, false},
	[ABI_CM_ESTABLISH] = {"rdma_establish", cma_cmd_establish, CONNECTION, false},
	[ABI_CM_NOTIFY] = {"rdma_notify", cma_cmd_notify, CONNECTION, false},
	[ABI_CM_DISCONNECT] = {"rdma_disconnect", cma_cmd_disconnect, CONNECTION, false},
	[ABI_CM_JOIN] = {"rdma_join_multicast", cma_cmd_join, ID, true},
	[ABI_CM_LEAVE] = {"rdma_leave_multicast", cma_cmd_leave, ID, false},
	[ABI_CM_DESTROY_CHANNEL] = {"rdma_destroy_event_channel", cma_cmd_destroy_channel, CHANNEL,
				    false},
	[ABI_CM_WRITE_EVENT] = {"rdma_write_cm_event", cma_cmd_write_event, ID, true},
};

static bool find_subject(struct cma_request *req, enum subject subject)
{
	if (subject == NOTHING)
		return true;
	if (subject == CHANNEL) {
		req->channel = cma_handle_find(req->session, CMA_CHANNEL_HANDLE, req->cmd.handle);
		return req->channel != NULL;
	}
	req->id = cma_handle_find(req->session, CMA_ID_HANDLE, req->cmd.handle);
	if (!req->id)
		return false;
	req->channel = req->id->channel;
	return subject == ID || req->id->connection;
}

static int dispatch(struct cma_request *req, size_t len)
{
	const uint32_t op = req->cmd.op;

	if (len != sizeof(req->cmd))
		return -EINVAL;
	if (op >= ABI_CM_OPS)
		return -EOPNOTSUPP;
	if (!find_subject(req, handlers[op].subject))
		return req->id ? cma_refuse(req->session, EINVAL, "the id has no connection: %s",
					    cma_id_state_text(req->id))
			       : cma_refuse(req->session, EINVAL, "there is no such id or channel");
	if (handlers[op].queues_event && req->session->event_count >= LIMIT_CM_IDS)
		return cma_refuse(req->session, ENOBUFS, "%d events wait to be fetched",
				  LIMIT_CM_IDS);

	const int error = handlers[op].handle(req);

	if (req->id)
		cma_id_describe(req->id, &req->reply.route);
	cma_set_timers(req->session->cma);
	return error;
}

/* Programs try each address that they have, and disconnect whatever they may have connected. */
static bool is_probe(uint32_t op, int error)
{
	if (op == ABI_CM_BIND || op == ABI_CM_RESOLVE_ADDR)
		return error != EINVAL && error != EACCES;
	return op == ABI_CM_DISCONNECT || op == ABI_CM_NOTIFY;
}

static void log_refusal(const struct cma_request *req)
{
	struct cma_session *session = req->session;
	const int error = req->reply.error;
	struct abi_refusal refusal = {.error = error, .is_probe = is_probe(req->cmd.op, error)};

	/* These fail when nothing waits or the channel has gone, and the library expects both. */
	if (req->cmd.op == ABI_CM_GET_EVENT || req->cmd.op == ABI_CM_DESTROY_ID ||
	    req->cmd.op >= ABI_CM_OPS)
		return;
	snprintf(refusal.verb, sizeof(refusal.verb), "%s", handlers[req->cmd.op].verb);
	snprintf(refusal.reason, sizeof(refusal.reason), "%s",
		 session->reason[0] ? session->reason : strerror(error));
	session->cma->control->on_refusal(session->client, &refusal);
}

bool cma_session_read(struct cma_session *session)
{
	const int socket = session->client->socket;
	struct abi_fds unwanted;
	struct cma_request req;

	memset(&req, 0, sizeof(req));
	req.session = session;

	const ssize_t len = abi_message_receive(socket, &req.cmd, sizeof(req.cmd), &unwanted);

	abi_fds_close(&unwanted);
	if (len <= 0)
		return len == -EAGAIN;
	session->reason[0] = '\0';
	req.reply.error = -dispatch(&req, (size_t)len);
	if (req.reply.error)
		log_refusal(&req);

	const int error = abi_message_send(socket, &req.reply, sizeof(req.reply), &req.reply_fds);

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

	if (!session) {
		request_fail(req, ENOMEM, "the daemon is out of memory");
		return;
	}
	session->cma = client->control->cma;
	session->client = client;
	client->cma = session;
}

void cma_session_close(struct cma_session *session)
{
	while (!LIST_EMPTY(&session->channels))
		destroy_channel(LIST_FIRST(&session->channels));
	cma_set_timers(session->cma);
	free(session);
}
