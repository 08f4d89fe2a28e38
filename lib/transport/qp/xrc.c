/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/qp/xrc.h"

static void adopt(struct qp *qp, const struct xrc_srq *srq)
{
	qp->rq = srq->queue;
	qp->recv_cq = srq->cq;
	qp->cookie = srq->cookie;
	qp->scope.domain = srq->queue->scope.domain;
}

bool xrc_select_srq(struct qp *qp, uint32_t srqn)
{
	const struct xrc_srq *srq = xrc_srq_find(qp->xrcd, srqn);

	if (!srq)
		return false;
	if (srq->queue == qp->rq)
		return true;
	if (qp->responder.receiving || qp->responder.holds_wqe)
		return false;
	adopt(qp, srq);
	return true;
}

void xrc_forget_srq(struct qp *qp, const struct xrc_srq *srq)
{
	if (qp->rq != srq->queue)
		return;
	qp->responder.holds_wqe = false;
	adopt(qp, &(struct xrc_srq){.queue = &qp->own_rq});
}

struct key_scope xrc_scope(const struct qp *qp, uint32_t srqn)
{
	const struct xrc_srq *srq = xrc_srq_find(qp->xrcd, srqn);

	return (struct key_scope){qp->scope.keys, srq ? srq->queue->scope.domain : NULL, qp->qpn};
}
