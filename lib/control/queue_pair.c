/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/queue_pair.h"

#include <errno.h>

#include "control/address.h"
#include "control/memory.h"
#include "control/multicast.h"
#include "control/qp_object.h"
#include "control/queues.h"
#include "transport/modify_qp.h"

/* Any QP but an XRC target, which may have several handles. */
struct private_qp {
	struct qp_object handle;
	struct dp_qp dqp;
};

_Static_assert(sizeof(struct private_qp) < 1920,
	       "an idle QP takes under 2 KiB, its handle included");

/* The objects and the shared memory that a QP uses. */
struct parts {
	struct pd_object *pd;
	struct cq_object *send_cq;
	struct cq_object *recv_cq;
	struct srq_object *srq;
	struct shared_range send_memory;
	struct shared_range recv_memory;
};

static bool check_attributes(struct request *req, const struct abi_qp *wanted)
{
	const struct ibv_qp_cap *cap = &wanted->cap;
	const bool has_srq = wanted->srq && wanted->type != IBV_QPT_XRC_SEND;

	if (wanted->type != IBV_QPT_RC && wanted->type != IBV_QPT_UC &&
	    wanted->type != IBV_QPT_UD && wanted->type != IBV_QPT_XRC_SEND)
		request_fail(req, EOPNOTSUPP, "a QP is RC, UC, UD or XRC");
	else if (wanted->create_flags)
		request_fail(req, EOPNOTSUPP, "create_flags %#x are not supported",
			     wanted->create_flags);
	else if (cap->max_send_wr > LIMIT_WR || cap->max_send_sge > LIMIT_SGE ||
		 (!has_srq && (cap->max_recv_wr > LIMIT_WR || cap->max_recv_sge > LIMIT_SGE)))
		request_fail(req, EINVAL, "a queue holds at most %d requests of %d elements",
			     LIMIT_WR, LIMIT_SGE);
	else if (cap->max_inline_data > LIMIT_INLINE)
		request_fail(req, EINVAL, "at most %d bytes can be inline", LIMIT_INLINE);
	return !req->reply.error;
}

static bool find_parts(struct request *req, const struct abi_qp *wanted, struct parts *parts)
{
	const struct ibv_qp_cap *cap = &wanted->cap;
	const uint32_t send_stride = abi_send_stride(cap->max_send_sge, cap->max_inline_data);

	parts->pd = object_find(req, wanted->pd, OBJECT_PD);
	parts->send_cq = object_find(req, wanted->send_cq, OBJECT_CQ);
	segment_find_queue(req, &wanted->send_memory,
			   abi_work_queue_size(cap->max_send_wr, send_stride), &parts->send_memory);
	if (wanted->type == IBV_QPT_XRC_SEND)
		return !req->reply.error;
	parts->recv_cq = object_find(req, wanted->recv_cq, OBJECT_CQ);
	if (wanted->srq)
		parts->srq = object_find(req, wanted->srq, OBJECT_SRQ);
	else
		segment_find_queue(
			req, &wanted->recv_memory,
			abi_work_queue_size(cap->max_recv_wr, abi_recv_stride(cap->max_recv_sge)),
			&parts->recv_memory);
	return !req->reply.error;
}

static struct port_queue *least_loaded(const struct dp_device *device)
{
	struct port_queue *best = device->queues[0];

	for (unsigned int i = 1; i < device->queue_count; i++) {
		if (device->queues[i]->qp_count < best->qp_count)
			best = device->queues[i];
	}
	return best;
}

static void reset_on_worker(void *arg)
{
	struct dp_qp *dqp = arg;

	port_queue_forget(dqp);
	qp_reset(&dqp->qp);
}

void qp_install(struct dp_qp *dqp, const struct client *client, struct qp_config config)
{
	struct device *device = client->device;

	dqp->client = client;
	dqp->pq = least_loaded(&device->dp);
	dqp->pq->qp_count++;
	dqp->qpn = id_table_pick(&device->dp.qps);
	config.transport = &dqp->pq->transport;
	config.scope.keys = &device->keys;
	config.scope.qpn = dqp->qpn;
	qp_init(&dqp->qp, &config);
	dqp->qp.sq.shared->worker = dqp->pq->index;
	id_table_set(&device->dp.qps, dqp->qpn, dqp);
}

void qp_withdraw(struct dp_qp *dqp)
{
	struct port_queue *pq = dqp->pq;

	multicast_detach_all(dqp);
	id_table_set(&pq->device->qps, dqp->qpn, NULL);
	worker_call(pq->worker, reset_on_worker, dqp);
	/* Another worker may be looking at it, to learn where to redirect a frame. */
	if (pq->device->queue_count > 1)
		control_quiesce(dqp->client->control);

	pq->qp_count--;
}

static void destroy_qp(void *object)
{
	qp_withdraw(((struct qp_object *)object)->dqp);
}

static bool qp_is_busy(const void *object)
{
	return multicast_is_attached(((const struct qp_object *)object)->dqp);
}

static void init_qp(struct private_qp *self, const struct abi_qp *wanted, const struct parts *parts)
{
	struct object *object = &self->handle.object;
	const struct object_uses uses = {
		{parts->pd, parts->send_cq, parts->recv_cq, parts->send_memory.segment,
		 parts->srq ? (void *)parts->srq : parts->recv_memory.segment}};
	const struct qp_config config = {
		.type = wanted->type,
		.scope.domain = &parts->pd->domain,
		.cookie = wanted->cookie,
		.signal_all = wanted->signal_all,
		.cap = wanted->cap,
		.send_cq = &parts->send_cq->cq,
		.recv_cq = parts->recv_cq ? &parts->recv_cq->cq : NULL,
		.srq = parts->srq ? &parts->srq->queue : NULL,
		.send_memory = parts->send_memory.at,
		.recv_memory = parts->recv_memory.at,
		.events = object_events(object, ABI_ASYNC_EVENTS, &object->client->events),
	};

	object_set_uses(object, uses);
	self->handle.dqp = &self->dqp;
	qp_install(&self->dqp, object->client, config);
}

void qp_cmd_create(struct request *req)
{
	static const struct object_class class = {OBJECT_QP, sizeof(struct private_qp), qp_is_busy,
						  destroy_qp};
	const struct abi_qp *wanted = &req->cmd.qp;
	struct parts parts = {0};
	struct private_qp *self;

	if (!check_attributes(req, wanted) || !find_parts(req, wanted, &parts))
		return;
	self = object_create(req, &class);
	if (!self)
		return;

	init_qp(self, wanted, &parts);
	req->reply.qp.qpn = self->dqp.qpn;
}

struct change {
	struct dp_qp *dqp;
	const struct abi_modify *modify;
	const struct abi_address *address; /* NULL until the next hop is known */
	char refusal[ABI_REASON_MAX];
};

/* With an address still to be resolved it only checks, so that a wrong call fails at once. */
static void modify_on_worker(void *arg)
{
	struct change *change = arg;
	const struct ibv_qp_attr *attr = &change->modify->attr;
	const uint32_t mask = change->modify->mask;
	struct qp *qp = &change->dqp->qp;
	const uint32_t remote_qpn =
		mask & IBV_QP_DEST_QPN ? attr->dest_qp_num : qp->attr.dest_qp_num;
	const char *refusal = qp_check_modify(qp, attr, mask);
	struct path path;

	if (refusal)
		qp_explain_refusal(qp, attr, mask, refusal, change->refusal,
				   sizeof(change->refusal));
	if (refusal || ((mask & IBV_QP_AV) && !change->address))
		return;
	if (change->address &&
	    !path_init(&path, &qp->transport->link, change->address, qp->qpn, remote_qpn)) {
		snprintf(change->refusal, sizeof(change->refusal), "the source GID has gone");
		return;
	}
	qp_modify(qp, attr, mask, &path);
	port_queue_schedule(change->dqp);
	/* A flush has made completions, whose events can't wait for a round that may be stuck. */
	transport_notify(qp->transport);
}

static void modify(struct request *req, const struct abi_address *address)
{
	struct change change = {
		.dqp = qp_find(req),
		.modify = &req->cmd.modify,
		.address = address,
	};

	if (change.dqp)
		worker_call(change.dqp->pq->worker, modify_on_worker, &change);
	if (change.refusal[0])
		request_fail(req, EINVAL, "%s", change.refusal);
}

void qp_cmd_modify(struct request *req)
{
	const struct abi_modify *wanted = &req->cmd.modify;

	if (wanted->mask & (IBV_QP_ALT_PATH | IBV_QP_RATE_LIMIT))
		request_fail(req, EOPNOTSUPP, "alternate paths and rate limits are not supported");
	else
		modify(req, NULL);
	if (!req->reply.error && (wanted->mask & IBV_QP_AV))
		address_resolve(req, &wanted->attr.ah_attr, modify);
}

struct query {
	const struct qp *qp;
	struct ibv_qp_attr *attr;
};

static void query_on_worker(void *arg)
{
	const struct query *query = arg;

	qp_query(query->qp, query->attr);
}

void qp_cmd_query(struct request *req)
{
	const struct dp_qp *dqp = qp_find(req);

	if (dqp)
		worker_call(dqp->pq->worker, query_on_worker,
			    &(struct query){&dqp->qp, &req->reply.qp_attr});
}
