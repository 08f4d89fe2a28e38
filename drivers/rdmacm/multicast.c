/* SPDX-License-Identifier: BSD-3-Clause */
/* Joining groups. Ethernet has no subnet manager to ask: attaching the QP does the work. */
#include <stdlib.h>
#include <string.h>

#include "rdmacm.h"

static struct membership *find(struct id *id, const union abi_cm_address *address)
{
	struct membership *membership;

	LIST_FOREACH(membership, &id->memberships, link) {
		if (memcmp((const uint8_t *)&membership->address, (const uint8_t *)address,
			   sizeof(*address)) == 0)
			break;
	}
	return membership;
}

static int join(struct id *id, const struct sockaddr *addr, bool send_only, void *context)
{
	struct abi_cm_request request = {.op = ABI_CM_JOIN};
	struct abi_cm_reply reply;

	if (address_copy(&request.address, addr))
		return -EINVAL;

	struct membership *membership = malloc(sizeof(*membership));

	if (!membership)
		return -ENOMEM;
	*membership = (struct membership){.context = context, .send_only = send_only};
	memcpy(&membership->address, &request.address, sizeof(request.address));
	cm_lock();

	const int error =
		find(id, &request.address) ? -EADDRINUSE : id_call_locked(id, &request, &reply);

	if (error)
		free(membership);
	else
		LIST_INSERT_HEAD(&id->memberships, membership, link);
	cm_unlock();
	return error;
}

int rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *addr, void *context)
{
	return id_complete(id, join(id_of(id), addr, false, context));
}

int rdma_join_multicast_ex(struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *mc_join_attr,
			   void *context)
{
	const uint32_t both = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS;

	if (mc_join_attr->comp_mask & ~both)
		return refuse(EOPNOTSUPP, "comp_mask has unknown bits");
	if (mc_join_attr->comp_mask != both ||
	    mc_join_attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return refuse(EINVAL, "it needs both addr and known join_flags");
	return id_complete(id,
			   join(id_of(id), mc_join_attr->addr,
				mc_join_attr->join_flags != RDMA_MC_JOIN_FLAG_FULLMEMBER, context));
}

bool multicast_on_join(struct id *id, const struct abi_cm_event *joined,
		       struct rdma_cm_event *event)
{
	cm_lock();

	struct membership *membership = find(id, &joined->group);

	if (membership) {
		membership->gid = joined->ah.grh.dgid;
		event->param.ud.private_data = membership->context;
		if (id->public.qp && !membership->send_only)
			event->status = -ibv_attach_mcast(id->public.qp, &membership->gid, 0);
		if (event->status)
			event->event = RDMA_CM_EVENT_MULTICAST_ERROR;
		membership->joined = !event->status;
	}
	cm_unlock();
	return membership != NULL;
}

int rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *addr)
{
	struct abi_cm_request request = {.op = ABI_CM_LEAVE};

	if (address_copy(&request.address, addr))
		return result(-EINVAL);
	cm_lock();

	struct membership *membership = find(id_of(id), &request.address);

	if (membership)
		LIST_REMOVE(membership, link);
	cm_unlock();
	if (!membership)
		return refuse(EADDRNOTAVAIL, "the id has not joined that group");
	if (id->qp && membership->joined && !membership->send_only)
		ibv_detach_mcast(id->qp, &membership->gid, 0);
	free(membership);
	return result(id_call(id, request));
}

void multicast_forget(struct id *id)
{
	struct membership *next;

	for (struct membership *it = LIST_FIRST(&id->memberships); it; it = next) {
		next = LIST_NEXT(it, link);
		free(it);
	}
}
