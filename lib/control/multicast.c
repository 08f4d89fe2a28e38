/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/multicast.h"

#include <errno.h>
#include <stdlib.h>

#include "control/qp_object.h"

struct group {
	LIST_ENTRY(group) link;
	struct ip_addr addr;
	unsigned int members;
};

/*
 * With no address, finds any of the QP's. The list changes only while the control thread waits, so
 * it may read it.
 */
static struct dp_membership *find_membership(const struct dp_qp *dqp, const struct ip_addr *addr)
{
	struct dp_membership *membership;

	LIST_FOREACH(membership, &dqp->pq->memberships, link) {
		if (membership->dqp == dqp && (!addr || ip_equal(&membership->group, addr)))
			return membership;
	}
	return NULL;
}

static struct group *create_group(struct request *req, const struct ip_addr *addr)
{
	struct device *device = req->client->device;
	struct group *group =
		device->group_count < LIMIT_MULTICAST_GROUPS ? calloc(1, sizeof(*group)) : NULL;
	const int result = group ? port_join(device->port, addr) : -ENOMEM;

	if (result) {
		request_fail(req, -result, "can't join another group (the limit is %d): %s",
			     LIMIT_MULTICAST_GROUPS, strerror(-result));
		free(group);
		return NULL;
	}
	group->addr = *addr;
	device->group_count++;
	LIST_INSERT_HEAD(&device->groups, group, link);
	return group;
}

static struct group *find_group(const struct device *device, const struct ip_addr *addr)
{
	struct group *group;

	LIST_FOREACH(group, &device->groups, link) {
		if (ip_equal(&group->addr, addr))
			break;
	}
	return group;
}

static bool enter_group(struct request *req, const struct ip_addr *addr)
{
	struct group *group = find_group(req->client->device, addr);

	if (group && group->members == LIMIT_MULTICAST_QPS) {
		request_fail(req, ENOMEM, "a group has at most %d QPs", LIMIT_MULTICAST_QPS);
		return false;
	}
	if (!group)
		group = create_group(req, addr);
	if (group)
		group->members++;
	return group != NULL;
}

static void leave_group(struct device *device, const struct ip_addr *addr)
{
	struct group *group = find_group(device, addr);

	if (--group->members)
		return;
	port_leave(device->port, &group->addr);
	LIST_REMOVE(group, link);
	device->group_count--;
	free(group);
}

static void link_membership(void *arg)
{
	struct dp_membership *membership = arg;

	LIST_INSERT_HEAD(&membership->dqp->pq->memberships, membership, link);
}

static void unlink_membership(void *arg)
{
	LIST_REMOVE((struct dp_membership *)arg, link);
}

void multicast_cmd_attach(struct request *req)
{
	struct dp_qp *dqp = qp_find(req);
	const struct ip_addr addr = ip_from_gid(&req->cmd.group);
	struct dp_membership *membership;

	if (dqp && (dqp->qp.type != IBV_QPT_UD || !ip_is_multicast(&addr)))
		request_fail(req, EINVAL, "only a UD QP can attach, and only to a multicast GID");
	if (!dqp || req->reply.error || find_membership(dqp, &addr))
		return;

	membership = malloc(sizeof(*membership));
	if (membership && enter_group(req, &addr)) {
		*membership = (struct dp_membership){.group = addr, .dqp = dqp};
		worker_call(dqp->pq->worker, link_membership, membership);
	} else {
		request_fail(req, ENOMEM, "the daemon is out of memory");
		free(membership);
	}
}

static void detach(struct dp_membership *membership)
{
	const struct dp_qp *dqp = membership->dqp;

	worker_call(dqp->pq->worker, unlink_membership, membership);
	leave_group(dqp->client->device, &membership->group);
	free(membership);
}

void multicast_cmd_detach(struct request *req)
{
	const struct dp_qp *dqp = qp_find(req);
	const struct ip_addr addr = ip_from_gid(&req->cmd.group);
	struct dp_membership *membership = dqp ? find_membership(dqp, &addr) : NULL;

	if (membership)
		detach(membership);
	else
		request_fail(req, EINVAL, "the QP is not attached to that group");
}

bool multicast_is_attached(const struct dp_qp *dqp)
{
	return dqp->qp.type == IBV_QPT_UD && find_membership(dqp, NULL);
}

void multicast_detach_all(struct dp_qp *dqp)
{
	struct dp_membership *next = LIST_FIRST(&dqp->pq->memberships);

	while (next) {
		struct dp_membership *membership = next;

		next = LIST_NEXT(membership, link);
		if (membership->dqp == dqp)
			detach(membership);
	}
}
