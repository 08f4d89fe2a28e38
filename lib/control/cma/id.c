/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of an id, and its options. */
#include <stdlib.h>

#include "control/cma/state.h"

#define ACK_TIMEOUT_MAX 31

struct cm_id *cm_id_new(struct cm_session *session, enum rdma_port_space port_space,
			enum ibv_qp_type qp_type)
{
	struct cm_id *id = session->id_count < LIMIT_CM_IDS ? calloc(1, sizeof(*id)) : NULL;

	if (!id)
		return NULL;
	id->session = session;
	id->port_space = port_space;
	id->qp_type = qp_type;
	TAILQ_INIT(&id->events);
	session->id_count++;
	return id;
}

uint32_t cm_id_publish(struct cm_id *id, struct cm_channel *channel, uint64_t cookie)
{
	id->channel = channel;
	id->cookie = cookie;
	LIST_INSERT_HEAD(&channel->ids, id, link);
	return cm_handle_add(id->session, CM_ID_HANDLE, &id->by_handle, id);
}

void cm_id_destroy(struct cm_id *id)
{
	struct cm_session *session = id->session;

	while (!TAILQ_EMPTY(&id->events))
		cm_event_drop(TAILQ_FIRST(&id->events));
	if (id->lookup)
		port_resolve_cancel(id->lookup);
	if (id->connection)
		cm_close(id->connection, cm_now());
	if (id->channel)
		LIST_REMOVE(id, link);
	cm_index_remove(&session->service->ports, &id->by_port);
	cm_index_remove(&session->handles, &id->by_handle);
	session->id_count--;
	free(id);
}

void cm_id_describe(const struct cm_id *id, struct abi_cm_route *route)
{
	route->src = cm_endpoint_write(&id->src);
	route->dst = cm_endpoint_write(&id->dst);
	if (!id->device)
		return;
	snprintf(route->device, sizeof(route->device), "%s", id->device->device->config->name);
	memcpy(&route->sgid, &id->path.local, sizeof(route->sgid));
	route->ah = cm_ah_attr(&id->path.remote);
	route->mtu = id->path.mtu;
	route->ack_timeout = id->path.ack_timeout;
}

static bool address_space_holds(uint32_t port_space, uint32_t qp_type)
{
	switch (port_space) {
	case RDMA_PS_TCP:
		return qp_type == IBV_QPT_RC;
	case RDMA_PS_UDP:
	case RDMA_PS_IPOIB:
		return qp_type == IBV_QPT_UD;
	case RDMA_PS_IB:
		return qp_type == IBV_QPT_RC || qp_type == IBV_QPT_UC || qp_type == IBV_QPT_UD;
	default:
		return false;
	}
}

int cm_serve_create_id(struct cm_call *call)
{
	const struct abi_cm_request *request = &call->request;

	if (!address_space_holds(request->create.port_space, request->create.qp_type))
		return -EINVAL;

	struct cm_id *id =
		cm_id_new(call->session, request->create.port_space, request->create.qp_type);

	if (!id)
		return -ENOMEM;
	call->reply.handle = cm_id_publish(id, call->channel, request->cookie);
	return 0;
}

int cm_serve_destroy_id(struct cm_call *call)
{
	cm_id_destroy(call->id);
	call->id = NULL;
	return 0;
}

int cm_serve_set_option(struct cm_call *call)
{
	const uint32_t value = call->request.option.value;
	struct cm_id *id = call->id;
	const bool reliable = id->qp_type == IBV_QPT_RC;

	switch (call->request.option.name) {
	case ABI_CM_TOS:
		id->tos = (uint8_t)value;
		return 0;
	case ABI_CM_REUSE_ADDRESS:
		if (value ? id->state == CM_ID_LISTENING : id->state != CM_ID_NEW)
			return -EINVAL;
		id->reuse_address = value;
		return 0;
	case ABI_CM_FAMILY_ONLY:
		if (id->state > CM_ID_BOUND)
			return -EINVAL;
		id->family_only = value;
		return 0;
	case ABI_CM_ACK_TIMEOUT:
		if (!reliable || value > ACK_TIMEOUT_MAX)
			return -EINVAL;
		id->has_ack_timeout = true;
		id->ack_timeout = (uint8_t)value;
		return 0;
	case ABI_CM_MIN_RNR_TIMER:
		if (!reliable || value > ABI_CM_RNR_TIMER_MAX || id->state == CM_ID_CONNECTING)
			return -EINVAL;
		id->min_rnr_timer = (uint8_t)value;
		return 0;
	default:
		return -ENOSYS;
	}
}
