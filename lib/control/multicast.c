/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/multicast.h"

#include <errno.h>
#include <stdlib.h>

#include "control/qp_object.h"

/* The lists of memberships change only while the control thread waits, so it may read them. */
static unsigned int count_members(const struct device *device, const struct ip_addr *group)
{
	const struct dp_membership *membership;
	unsigned int count = 0;

	for (unsigned int i = 0; i < device->dp.queue_count; i++) {
		LIST_FOREACH(membership, &device->dp.queues[i]->memberships, link)
			count += ip_equal(&membership->group, group);
	}
	return count;
}

/* With no address, finds any of the QP's. */
static struct dp_membership *find_membership(const struct dp_qp *dqp, const struct ip_addr *addr)
{
	struct dp_membership *membership;

	LIST_FOREACH(membership, &dqp->pq->memberships, link) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the worker unlinks what is freed. */
		if (membership->dqp == dqp && (!addr || ip_equal(&membership->group, addr)))
			return membership;
	}
	return NULL;
}

static bool enter_group(struct request *req, const struct ip_addr *addr)
{
	struct device *device = req->client->device;
	const unsigned int members = count_members(device, addr);
	int result;

	if (members == LIMIT_MULTICAST_QPS)
		request_fail(req, ENOMEM, "a group has at most %d QPs", LIMIT_MULTICAST_QPS);
	if (members)
		return !req->reply.error;

	result = device->group_count < LIMIT_MULTICAST_GROUPS ? port_join(device->port, addr)
							      : -ENOMEM;
	if (result)
		request_fail(req, -result, "can't join another group (the limit is %d): %s",
			     LIMIT_MULTICAST_GROUPS, strerror(-result));
	else
		device->group_count++;
	return !result;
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
	struct device *device = membership->dqp->client->device;

	worker_call(membership->dqp->pq->worker, unlink_membership, membership);
	if (!count_members(device, &membership->group)) {
		port_leave(device->port, &membership->group);
		device->group_count--;
	}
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
	while (multicast_is_attached(dqp))
		detach(find_membership(dqp, NULL));
}
