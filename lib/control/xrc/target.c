/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/xrc/target.h"

#include <errno.h>
#include <stdlib.h>

#include "control/qp_object.h"
#include "control/queue_pair.h"
#include "transport/qp/xrc.h"

/* Each counts as a QP of its process, so that no target escapes the quotas. */
struct target_handle {
	struct qp_object base;
	struct xrc_target *target;
	struct event_target events;
	TAILQ_ENTRY(target_handle) link;
};

struct xrc_target {
	struct dp_qp dqp;
	LIST_ENTRY(xrc_target) link;
	struct event_sink sink;
	TAILQ_HEAD(, target_handle) handles; /* oldest first; changed only on the QP's worker */
};

static void post_to_all(struct event_sink *sink, uint32_t unused __rte_unused, uint32_t type)
{
	const struct target_handle *handle;

	TAILQ_FOREACH(handle, &container_of(sink, struct xrc_target, sink)->handles, link)
		event_post(&handle->events, type);
}

static void link_handle(void *arg)
{
	struct target_handle *handle = arg;

	handle->base.is_alias = !TAILQ_EMPTY(&handle->target->handles);
	TAILQ_INSERT_TAIL(&handle->target->handles, handle, link);
}

static void unlink_handle(void *arg)
{
	struct target_handle *handle = arg;
	struct xrc_target *target = handle->target;
	struct target_handle *oldest;

	TAILQ_REMOVE(&target->handles, handle, link);
	oldest = TAILQ_FIRST(&target->handles);
	if (oldest) {
		oldest->base.is_alias = false;
		target->dqp.client = oldest->base.object.client;
	}
}

static void close_target(void *object)
{
	struct xrc_target *target = ((struct target_handle *)object)->target;

	worker_call(target->dqp.pq->worker, unlink_handle, object);
	if (!TAILQ_EMPTY(&target->handles))
		return;
	qp_withdraw(&target->dqp);
	LIST_REMOVE(target, link);
	free(target);
}

static struct xrc_target *create_target(struct request *req, struct xrcd *xrcd)
{
	struct xrc_target *target = aligned_alloc(alignof(struct xrc_target), sizeof(*target));

	if (!target) {
		request_fail(req, ENOMEM, "the daemon is out of memory");
		return NULL;
	}
	*target = (struct xrc_target){.sink.post = post_to_all};
	TAILQ_INIT(&target->handles);
	LIST_INSERT_HEAD(&xrcd->targets, target, link);
	qp_install(&target->dqp, req->client,
		   (struct qp_config){.type = IBV_QPT_XRC_RECV,
				      .xrcd = &xrcd->domain,
				      .events.sink = &target->sink});
	return target;
}

static struct xrc_target *find_target(struct request *req, const struct xrcd *xrcd, uint32_t qpn)
{
	struct dp_qp *dqp = id_table_get(&req->client->device->dp.qps, qpn);

	if (dqp && dqp->qpn == qpn && dqp->qp.xrcd == &xrcd->domain)
		return container_of(dqp, struct xrc_target, dqp);
	request_fail(req, EINVAL, "the XRC domain has no QP %u", qpn);
	return NULL;
}

void xrc_target_cmd_open(struct request *req)
{
	static const struct object_class class = {OBJECT_QP, sizeof(struct target_handle),
						  .destroy = close_target};
	const struct abi_xrc_target *wanted = &req->cmd.target;
	struct xrcd_object *domain = object_find(req, wanted->xrcd, OBJECT_XRCD);
	struct target_handle *self = object_create(req, &class);
	struct dp_qp *dqp;

	if (!self)
		return;
	self->target = wanted->creates ? create_target(req, domain->xrcd)
				       : find_target(req, domain->xrcd, wanted->qpn);
	if (!self->target) {
		object_discard(&self->base.object);
		return;
	}
	dqp = self->base.dqp = &self->target->dqp;
	object_set_uses(&self->base.object, (struct object_uses){{domain}});
	self->events = object_events(&self->base.object, ABI_ASYNC_EVENTS, &req->client->events);
	worker_call(dqp->pq->worker, link_handle, self);
	req->reply.qp.qpn = dqp->qpn;
}

struct departure {
	const struct port_queue *pq;
	const struct xrcd *xrcd;
	const struct xrc_srq *srq;
};

static void forget_on_worker(void *arg)
{
	const struct departure *departure = arg;
	struct xrc_target *target;

	LIST_FOREACH(target, &departure->xrcd->targets, link) {
		if (target->dqp.pq == departure->pq)
			xrc_forget_srq(&target->dqp.qp, departure->srq);
	}
}

void xrc_targets_forget(const struct device *device, const struct xrcd *xrcd,
			const struct xrc_srq *srq)
{
	for (unsigned int i = 0; i < device->dp.queue_count; i++) {
		const struct port_queue *pq = device->dp.queues[i];

		worker_call(pq->worker, forget_on_worker, &(struct departure){pq, xrcd, srq});
	}
}
