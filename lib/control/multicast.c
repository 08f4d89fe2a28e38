/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/multicast.h"

#include <errno.h>
#include <stdlib.h>

#include "control/device.h"

struct group {
	LIST_ENTRY(group) link;
	struct ip_addr addr;
	unsigned int members;
};

/* In its port queue's list, which changes only while the control thread waits: both may read it. */
struct membership {
	LIST_ENTRY(membership) link;
	struct group *group;
	struct hosted_qp *hosted;
};

void multicast_deliver(struct port_queue *pq, const struct packet *packet)
{
	const struct membership *membership;
	bool wanted = false;

	LIST_FOREACH(membership, &pq->memberships, link) {
		if (packet->headers.dest_qpn == MULTICAST_QPN &&
		    ip_equal(&membership->group->addr, &packet->dst)) {
			port_queue_deliver(membership->hosted, packet);
			wanted = true;
		}
	}
	if (!wanted)
		transport_count(&pq->transport, COUNTER_rx_no_member);
}

/* With no address, any of the QP's. */
static struct membership *find_membership(const struct hosted_qp *hosted,
					  const struct ip_addr *addr)
{
	struct membership *membership;

	LIST_FOREACH(membership, &hosted->pq->memberships, link) {
		if (membership->hosted == hosted &&
		    (!addr || ip_equal(&membership->group->addr, addr)))
			return membership;
	}
	return NULL;
}

static struct group *create_group(struct call *call, const struct ip_addr *addr)
{
	struct device *device = call->client->device;
	struct group *group =
		device->group_count < LIMIT_MULTICAST_GROUPS ? calloc(1, sizeof(*group)) : NULL;
	const int result = group ? port_join(device->port, addr) : -ENOMEM;

	if (result) {
		call_refuse(call, -result, "can't join another group (the limit is %d): %s",
			    LIMIT_MULTICAST_GROUPS, strerror(-result));
		free(group);
		return NULL;
	}
	group->addr = *addr;
	device->group_count++;
	LIST_INSERT_HEAD(&device->groups, group, link);
	return group;
}

static struct group *enter_group(struct call *call, const struct ip_addr *addr)
{
	struct group *group;

	LIST_FOREACH(group, &call->client->device->groups, link) {
		if (ip_equal(&group->addr, addr))
			break;
	}
	if (group && group->members == LIMIT_MULTICAST_QPS) {
		call_refuse(call, ENOMEM, "a group has at most %d QPs", LIMIT_MULTICAST_QPS);
		return NULL;
	}
	if (!group)
		group = create_group(call, addr);
	if (group)
		group->members++;
	return group;
}

static void leave_group(struct device *device, struct group *group)
{
	if (--group->members)
		return;
	port_leave(device->port, &group->addr);
	LIST_REMOVE(group, link);
	device->group_count--;
	free(group);
}

static void link_membership(void *arg)
{
	struct membership *membership = arg;

	LIST_INSERT_HEAD(&membership->hosted->pq->memberships, membership, link);
}

static void unlink_membership(void *arg)
{
	LIST_REMOVE((struct membership *)arg, link);
}

void multicast_serve_attach(struct call *call)
{
	struct hosted_qp *hosted = object_find(call, call->request.handle, OBJECT_QP);
	const struct ip_addr addr = ip_from_gid(&call->request.group);
	struct membership *membership;

	if (hosted && (hosted->qp.type != IBV_QPT_UD || !ip_is_multicast(&addr)))
		call_refuse(call, EINVAL, "only a UD QP can attach, and only to a multicast GID");
	if (!hosted || call->reply.error || find_membership(hosted, &addr))
		return;

	membership = malloc(sizeof(*membership));
	if (membership)
		*membership =
			(struct membership){.group = enter_group(call, &addr), .hosted = hosted};
	if (membership && membership->group) {
		worker_call(hosted->pq->worker, link_membership, membership);
	} else {
		call_refuse(call, ENOMEM, "the daemon is out of memory");
		free(membership);
	}
}

static void detach(struct membership *membership)
{
	const struct port_queue *pq = membership->hosted->pq;

	worker_call(pq->worker, unlink_membership, membership);
	leave_group(pq->device, membership->group);
	free(membership);
}

void multicast_serve_detach(struct call *call)
{
	const struct hosted_qp *hosted = object_find(call, call->request.handle, OBJECT_QP);
	const struct ip_addr addr = ip_from_gid(&call->request.group);
	struct membership *membership = hosted ? find_membership(hosted, &addr) : NULL;

	if (membership)
		detach(membership);
	else
		call_refuse(call, EINVAL, "the QP is not attached to that group");
}

bool multicast_is_attached(const struct hosted_qp *hosted)
{
	return hosted->qp.type == IBV_QPT_UD && find_membership(hosted, NULL);
}

void multicast_detach_all(struct hosted_qp *hosted)
{
	struct membership *next = LIST_FIRST(&hosted->pq->memberships);

	while (next) {
		struct membership *membership = next;

		next = LIST_NEXT(membership, link);
		if (membership->hosted == hosted)
			detach(membership);
	}
}
