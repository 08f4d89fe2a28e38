/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/xrc/srq.h"

#include "control/queues.h"
#include "control/xrc/target.h"

struct xrc_srq_object {
	struct srq_object base;
	struct xrc_srq srq;
	const struct xrcd *xrcd;
};

static void destroy_srq(void *object)
{
	struct xrc_srq_object *self = object;
	struct device *device = self->base.object.client->device;

	id_table_set(&device->xrc_srqs, self->srq.srqn, NULL);
	xrc_targets_forget(device, self->xrcd, &self->srq);
}

void xrc_srq_cmd_create(struct request *req)
{
	static const struct object_class class = {OBJECT_SRQ, sizeof(struct xrc_srq_object),
						  .destroy = destroy_srq};
	struct id_table *srqs = &req->client->device->xrc_srqs;
	struct xrcd_object *handle = object_find(req, req->cmd.srq.xrcd, OBJECT_XRCD);
	struct cq_object *cq = object_find(req, req->cmd.srq.cq, OBJECT_CQ);
	struct xrc_srq_object *self = srq_create(req, &class, cq, handle);

	if (!self)
		return;
	self->xrcd = handle->xrcd;
	self->srq = (struct xrc_srq){
		.domain = &handle->xrcd->domain,
		.srqn = id_table_pick(srqs),
		.cookie = req->cmd.srq.cookie,
		.queue = &self->base.queue,
		.cq = &cq->cq,
	};
	id_table_set(srqs, self->srq.srqn, &self->srq);
	req->reply.srqn = self->base.srqn = self->srq.srqn;
}
