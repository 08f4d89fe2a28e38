/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/server.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>

#include "control/address.h"
#include "control/capture.h"
#include "control/cma/requests.h"
#include "control/context.h"
#include "control/impair.h"
#include "control/memory.h"
#include "control/multicast.h"
#include "control/queue_pair.h"
#include "control/queues.h"
#include "control/xrc/srq.h"
#include "control/xrc/target.h"
#include "observe/pairing.h"
#include "observe/refusals.h"
#include "observe/runs.h"
#include "observe/status.h"
#include "observe/sysfs.h"

static void (*const handlers[])(struct request *req) = {
	[ABI_LIST_DEVICES] = context_cmd_list_devices,
	[ABI_STATUS] = status_cmd_get,
	[ABI_REFRESH_SYSFS] = sysfs_cmd_refresh,
	[ABI_OPEN] = context_cmd_open,
	[ABI_CAPTURE] = capture_cmd_start,
	[ABI_IMPAIR] = impair_cmd_set,
	[ABI_OPEN_CM] = cma_cmd_open,
	[ABI_FOLLOW_RUN] = run_cmd_follow,
	[ABI_ADD_TO_RUN] = run_cmd_add,
	[ABI_LOG_REFUSAL] = refusal_cmd_log,
	[ABI_QUERY_PORT] = context_cmd_query_port,
	[ABI_QUERY_GID] = context_cmd_query_gid,
	[ABI_ADD_SEGMENT] = segment_cmd_add,
	[ABI_ALLOC_PD] = pd_cmd_alloc,
	[ABI_REG_MR] = mr_cmd_register,
	[ABI_REREG_MR] = mr_cmd_reregister,
	[ABI_MAP_ROUNDS] = rounds_cmd_map,
	[ABI_OPEN_PAGER] = pager_cmd_open,
	[ABI_ALLOC_MW] = mw_cmd_alloc,
	[ABI_CREATE_CHANNEL] = channel_cmd_create,
	[ABI_CREATE_CQ] = cq_cmd_create,
	[ABI_RESIZE_CQ] = cq_cmd_resize,
	[ABI_CREATE_SRQ] = srq_cmd_create,
	[ABI_MODIFY_SRQ] = srq_cmd_modify,
	[ABI_QUERY_SRQ] = srq_cmd_query,
	[ABI_CREATE_QP] = qp_cmd_create,
	[ABI_MODIFY_QP] = qp_cmd_modify,
	[ABI_QUERY_QP] = qp_cmd_query,
	[ABI_OPEN_XRCD] = xrcd_cmd_open,
	[ABI_CREATE_XRC_SRQ] = xrc_srq_cmd_create,
	[ABI_OPEN_XRC_TARGET] = xrc_target_cmd_open,
	[ABI_CREATE_AH] = ah_cmd_create,
	[ABI_ATTACH_MCAST] = multicast_cmd_attach,
	[ABI_DETACH_MCAST] = multicast_cmd_detach,
	[ABI_DESTROY] = object_cmd_destroy,
};

static bool needs_device(uint32_t op)
{
	return op != ABI_LIST_DEVICES && op != ABI_STATUS && op != ABI_OPEN && op != ABI_OPEN_CM &&
	       op != ABI_CAPTURE && op != ABI_IMPAIR && op != ABI_FOLLOW_RUN &&
	       op != ABI_ADD_TO_RUN && op != ABI_LOG_REFUSAL && op != ABI_REFRESH_SYSFS;
}

static void dispatch(struct request *req, size_t len)
{
	const uint32_t op = req->cmd.op;

	run_join(req);
	if (len < sizeof(req->cmd.version) || req->cmd.version != ABI_VERSION)
		request_fail(
			req, EPROTO,
			"uroced " UROCE_VERSION
			" speaks version %d of the control protocol: use the libraries that came with it",
			ABI_VERSION);
	else if (len != sizeof(req->cmd))
		request_fail(req, EINVAL, "a request has %zu bytes, not %zu", sizeof(req->cmd),
			     len);
	else if (op >= RTE_DIM(handlers) || !handlers[op])
		request_fail(req, EOPNOTSUPP, "there is no request %u", op);
	else if (needs_device(op) && !req->client->device)
		request_fail(req, ENODEV, "no device is open");
	else
		handlers[op](req);
}

static bool send_reply(struct request *req)
{
	struct client *client = req->client;
	int result;

	if (req->reply.error) {
		abi_fds_close(&req->reply_fds);
		refusal_log_request(req);
	} else {
		run_note_request(req);
		if (req->cmd.op == ABI_MODIFY_QP)
			pairing_check(req);
	}

	req->reply.version = ABI_VERSION;
	result = abi_message_send(client->socket, &req->reply, sizeof(req->reply), &req->reply_fds);
	abi_fds_close(&req->reply_fds);
	req->resolved = NULL;
	return result == 0;
}

/* Returns false if the connection is over. */
static bool read_request(struct client *client)
{
	struct request *req = &client->req;
	ssize_t len;

	/* A client that awaits a reply sends nothing, so its socket is readable only at the end. */
	if (client->cma || req->lookup)
		return !req->lookup && cma_session_read(client->cma);
	if (req->resolved) {
		if (!req->reply.error)
			req->resolved(req, &req->address);
		return send_reply(req);
	}
	memset(req, 0, sizeof(*req));
	req->client = client;
	len = abi_message_receive(client->socket, &req->cmd, sizeof(req->cmd), &req->cmd_fds);
	if (len > 0)
		dispatch(req, (size_t)len);
	abi_fds_close(&req->cmd_fds);
	return len > 0 ? req->lookup || send_reply(req) : len == -EAGAIN;
}

/* The socket is not watched meanwhile, since the event loop may run while a worker is late. */
static void serve_client(struct job *job)
{
	struct client *client = container_of(job, struct client, job);

	event_del(client->readable);
	if (!read_request(client) || event_add(client->readable, NULL) < 0)
		server_disconnect(client);
}

/* If the client has a device or a capture, or follows a run, even its disconnection needs the
 * workers. */
static bool needs_workers(const struct client *client)
{
	struct abi_request next = {0};

	if (client->device || client->capture || client->followed)
		return true;
	if (!client->cma)
		recv(client->socket, &next, sizeof(next), MSG_PEEK | MSG_DONTWAIT);
	return next.op == ABI_OPEN || next.op == ABI_CAPTURE || next.op == ABI_IMPAIR;
}

static void on_readable(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	struct client *client = arg;

	if (needs_workers(client)) {
		event_del(client->readable);
		control_defer(client->control, &client->job);
	} else if (!read_request(client)) {
		server_disconnect(client);
	}
}

void server_accept(struct control *control, int socket)
{
	struct client *client = client_add(control, socket);

	if (!client)
		return;
	client->job.run = serve_client;
	client->readable =
		event_new(control->events, socket, EV_READ | EV_PERSIST, on_readable, client);
	if (!client->readable || event_add(client->readable, NULL) < 0)
		server_disconnect(client);
}

void server_disconnect(struct client *client)
{
	if (client->req.lookup)
		port_resolve_cancel(client->req.lookup);
	if (client->capture)
		capture_stop(client->capture);
	if (client->cma)
		cma_session_close(client->cma);
	context_close(client);
	run_leave(client);
	if (client->readable)
		event_free(client->readable);
	client_remove(client);
}
