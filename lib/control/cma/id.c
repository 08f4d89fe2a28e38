/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cma/id.h"

#include <stdlib.h>

#define ACK_TIMEOUT_MAX 31

struct cma_id *cma_id_new(struct cma_session *session, enum rdma_port_space port_space,
			  enum ibv_qp_type qp_type)
{
	struct cma_id *id = session->id_count < LIMIT_CM_IDS ? calloc(1, sizeof(*id)) : NULL;

	if (!id)
		return NULL;
	id->session = session;
	id->port_space = port_space;
	id->qp_type = qp_type;
	TAILQ_INIT(&id->events);
	session->id_count++;
	return id;
}

/* Makes the id known to the program, and returns its handle. */
static uint32_t publish(struct cma_id *id, struct cma_channel *channel, uint64_t cookie)
{
	id->channel = channel;
	id->cookie = cookie;
	LIST_INSERT_HEAD(&channel->ids, id, link);
	return cma_handle_add(id->session, CMA_ID_HANDLE, &id->by_handle, id);
}

void cma_id_destroy(struct cma_id *id)
{
	struct cma_session *session = id->session;

	/* The analyzer does not see that TAILQ_REMOVE changes the head. */
	while (!TAILQ_EMPTY(&id->events))
		cma_event_drop(TAILQ_FIRST(&id->events)); /* NOLINT(clang-analyzer-unix.Malloc) */
	if (id->lookup)
		port_resolve_cancel(id->lookup);
	if (id->connection)
		cm_close(id->connection, monotonic_ns());
	if (id->channel)
		LIST_REMOVE(id, link);
	cm_index_remove(&session->cma->ports, &id->by_port);
	cm_index_remove(&session->handles, &id->by_handle);
	session->id_count--;
	free(id);
}

void cma_id_describe(const struct cma_id *id, struct abi_cm_route *route)
{
	route->src = cma_endpoint_write(&id->src);
	route->dst = cma_endpoint_write(&id->dst);
	if (!id->device)
		return;
	snprintf(route->device, sizeof(route->device), "%s", id->device->device->config->name);
	memcpy(&route->sgid, &id->path.local, sizeof(route->sgid));
	route->ah = cm_ah_attr(&id->path.remote);
	route->mtu = id->path.mtu;
	route->ack_timeout = id->path.ack_timeout;
}

const char *cma_id_state_text(const struct cma_id *id)
{
	static const char *const texts[] = {
		[CMA_ID_NEW] = "it is new",
		[CMA_ID_BOUND] = "it is bound",
		[CMA_ID_LISTENING] = "it is listening",
		[CMA_ID_RESOLVING] = "it is still resolving its address",
		[CMA_ID_HAS_ADDRESS] = "it has resolved its address",
		[CMA_ID_HAS_ROUTE] = "it has resolved its route",
		[CMA_ID_REQUESTED] = "it stands for a connection request",
		[CMA_ID_CONNECTING] = "it has connected or accepted",
	};

	return texts[id->state];
}

int cma_id_refuse(const struct cma_id *id, const char *needs)
{
	return cma_refuse(id->session, EINVAL, "the id must %s, but %s", needs,
			  cma_id_state_text(id));
}

void cma_id_use_gid(struct cma_id *id, struct cma_device *device, unsigned int index)
{
	id->device = device;
	id->path.local = cma_gid(device, index)->addr;
	id->path.remote.sgid_index = (uint8_t)index;
}

bool cma_id_use_address(struct cma_id *id, const struct cma_endpoint *own)
{
	struct cma *cma = id->session->cma;

	for (unsigned int d = 0; d < cma->control->device_count; d++) {
		for (unsigned int i = 0; i < PORT_GIDS; i++) {
			const struct port_gid *gid = cma_gid(&cma->devices[d], i);

			if (gid->valid && ip_equal(&gid->addr, &own->addr) &&
			    (!own->scope || !gid->ifindex || own->scope == gid->ifindex)) {
				cma_id_use_gid(id, &cma->devices[d], i);
				return true;
			}
		}
	}
	return false;
}

static bool port_space_allows(uint32_t port_space, uint32_t qp_type)
{
	switch (port_space) {
	case RDMA_PS_TCP:
		return qp_type == IBV_QPT_RC;
	case RDMA_PS_UDP:
	case RDMA_PS_IPOIB:
		return qp_type == IBV_QPT_UD;
	case RDMA_PS_IB:
		return abi_cm_is_reliable(qp_type) || qp_type == IBV_QPT_UC ||
		       qp_type == IBV_QPT_UD;
	default:
		return false;
	}
}

int cma_cmd_create_id(struct cma_request *req)
{
	const struct abi_cm_request *request = &req->cmd;

	if (!port_space_allows(request->create.port_space, request->create.qp_type))
		return cma_refuse(req->session, EINVAL,
				  "port space %#x is unknown, or not for qp_type %u",
				  request->create.port_space, request->create.qp_type);

	struct cma_id *id =
		cma_id_new(req->session, request->create.port_space, request->create.qp_type);

	if (!id)
		return cma_refuse(req->session, ENOMEM, "a process may have %d ids", LIMIT_CM_IDS);
	req->reply.handle = publish(id, req->channel, request->cookie);
	return 0;
}

int cma_cmd_destroy_id(struct cma_request *req)
{
	cma_id_destroy(req->id);
	req->id = NULL;
	return 0;
}

int cma_cmd_set_option(struct cma_request *req)
{
	const uint32_t value = req->cmd.option.value;
	struct cma_id *id = req->id;
	const bool reliable = abi_cm_is_reliable(id->qp_type);

	switch (req->cmd.option.name) {
	case ABI_CM_TOS:
		id->tos = (uint8_t)value;
		return 0;
	case ABI_CM_REUSE_ADDRESS:
		if (value ? id->state == CMA_ID_LISTENING : id->state != CMA_ID_NEW)
			return cma_id_refuse(id, "be new");
		id->reuse_address = value;
		return 0;
	case ABI_CM_FAMILY_ONLY:
		if (id->state > CMA_ID_BOUND)
			return cma_id_refuse(id, "be new or bound");
		id->family_only = value;
		return 0;
	case ABI_CM_ACK_TIMEOUT:
		if (!reliable || value > ACK_TIMEOUT_MAX)
			return cma_refuse(id->session, EINVAL,
					  "an ACK timeout is for a reliable id, and at most %d",
					  ACK_TIMEOUT_MAX);
		id->has_ack_timeout = true;
		id->ack_timeout = (uint8_t)value;
		return 0;
	case ABI_CM_MIN_RNR_TIMER:
		if (!reliable || value > ABI_CM_RNR_TIMER_MAX || id->state == CMA_ID_CONNECTING)
			return cma_refuse(
				id->session, EINVAL,
				"an RNR timer is for a reliable id that has yet to connect, and at most %d",
				ABI_CM_RNR_TIMER_MAX);
		id->min_rnr_timer = (uint8_t)value;
		return 0;
	default:
		return -ENOSYS;
	}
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
	cma_channel_enqueue(id->channel, queued);
	return queued;
}

void cma_event_drop(struct cma_event *queued)
{
	struct cma_id *id = queued->id;

	cma_channel_dequeue(id->channel, queued);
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
		req->reply.handle = publish(req->id, req->channel, req->cmd.cookie);
		cm_claim(req->id->connection);
		queued->child = NULL;
	}
	req->reply.event = queued->event;
	cma_event_drop(queued);
	return 0;
}

int cma_cmd_write_event(struct cma_request *req)
{
	const uint32_t type = req->cmd.written.type;

	if (type != ABI_CM_EVENT_ADDRINFO_RESOLVED && type != ABI_CM_EVENT_USER)
		return -EINVAL;

	struct cma_event *queued = cma_event_post(req->id, type, req->cmd.written.status);

	if (!queued)
		return -ENOMEM;
	queued->event.argument = req->cmd.written.argument;
	return 0;
}

int cma_cmd_migrate(struct cma_request *req)
{
	struct cma_channel *to =
		cma_handle_find(req->session, CMA_CHANNEL_HANDLE, req->cmd.channel);
	struct cma_id *id = req->id;
	struct cma_event *queued;

	if (!to)
		return cma_refuse(id->session, EINVAL, "there is no such channel");
	TAILQ_FOREACH(queued, &id->events, on_id) {
		cma_channel_dequeue(id->channel, queued);
		cma_channel_enqueue(to, queued);
	}
	LIST_REMOVE(id, link);
	LIST_INSERT_HEAD(&to->ids, id, link);
	id->channel = to;
	return 0;
}
