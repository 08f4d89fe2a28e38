/* SPDX-License-Identifier: BSD-3-Clause */
/* Endpoints: synchronous ids that are made ready in one call. */
#include "rdmacm.h"

#define RESOLVE_TIMEOUT_MS 2000

static int prepare_passive(struct rdma_cm_id *id, const struct rdma_addrinfo *info,
			   struct ibv_pd *pd, const struct ibv_qp_init_attr *attr)
{
	if (rdma_bind_addr(id, info->ai_src_addr))
		return -errno;
	if (pd)
		id->pd = pd;
	if (attr) {
		id_of(id)->makes_qps = true;
		id_of(id)->qp_template = *attr;
		id_of(id)->qp_template.qp_type = id->qp_type;
	}
	return 0;
}

static int prepare_active(struct rdma_cm_id *id, const struct rdma_addrinfo *info,
			  struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	if (rdma_resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, RESOLVE_TIMEOUT_MS) ||
	    rdma_resolve_route(id, RESOLVE_TIMEOUT_MS))
		return -errno;
	if (!attr)
		return 0;
	attr->qp_type = id->qp_type;
	return rdma_create_qp(id, pd, attr) ? -errno : 0;
}

int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *qp_init_attr)
{
	struct rdma_cm_id *created;
	int error = id_create(NULL, NULL, res->ai_port_space,
			      qp_type_for(res->ai_port_space, res->ai_qp_type), &created);

	if (error)
		return result(error);
	error = res->ai_flags & RAI_PASSIVE ? prepare_passive(created, res, pd, qp_init_attr)
					    : prepare_active(created, res, pd, qp_init_attr);
	if (error)
		rdma_destroy_ep(created);
	else
		*id = created;
	return result(error);
}

void rdma_destroy_ep(struct rdma_cm_id *id)
{
	if (id->qp)
		rdma_destroy_qp(id);
	rdma_destroy_srq(id);
	rdma_destroy_id(id);
}

/* The new id keeps the request's event, and must not hold up the end of its listener. */
static void hand_over(struct rdma_cm_event *request)
{
	struct cm_event *event = (struct cm_event *)request;

	cm_lock();
	acknowledge(event->holder);
	event->holder = id_of(request->id);
	event->holder->unacknowledged++;
	cm_unlock();
	request->id->event = request;
}

int rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id)
{
	if (!id_of(listen)->synchronous)
		return refuse(EINVAL, "the listener has a channel: use rdma_get_cm_event");
	if (id_complete(listen, 0))
		return -1;
	if (listen->event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return refuse(EINVAL, "the next event was no connection request");

	struct rdma_cm_id *created = listen->event->id;
	struct ibv_qp_init_attr attr = id_of(listen)->qp_template;

	hand_over(listen->event);
	listen->event = NULL;
	if (id_of(listen)->makes_qps && rdma_create_qp(created, listen->pd, &attr)) {
		const int error = -errno;

		rdma_destroy_id(created);
		return result(error);
	}
	*id = created;
	return 0;
}
