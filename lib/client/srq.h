/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. */
#pragma once

#include "client/cq.h"
#include "client/pd.h"
#include "client/xrcd.h"

struct client_srq {
	struct ibv_srq verbs;
	struct client_work_queue queue;
	_Atomic uint32_t users;
	struct client_event_source source;

	/* XRC */
	struct client_xrcd *xrcd; /* NULL for any other SRQ */
	uint32_t srqn;
	struct client_qp receiver; /* stands, in the CQ, for the target QPs, which may be others' */
};

static inline struct client_srq *client_srq_of(struct ibv_srq *verbs)
{
	return (struct client_srq *)verbs;
}

/* Writes the sizes that it gave back to `attr`, and ignores the limit there. */
int client_srq_create(struct client_pd *pd, struct ibv_srq_attr *attr, struct client_srq **srq);

/* The same for XRC. Its receives complete on `cq`. */
int client_srq_create_xrc(struct client_pd *pd, struct client_xrcd *xrcd, struct client_cq *cq,
			  struct ibv_srq_attr *attr, struct client_srq **srq);

/* Fails with -EBUSY while a QP uses it. */
int client_srq_destroy(struct client_srq *srq);

/*
 * IBV_SRQ_LIMIT asks for one IBV_EVENT_SRQ_LIMIT_REACHED when fewer requests than that are left.
 * IBV_SRQ_MAX_WR fails with -EINVAL below the number that are posted, and writes the new size back.
 */
int client_srq_modify(struct client_srq *srq, struct ibv_srq_attr *attr, uint32_t mask);

int client_srq_query(struct client_srq *srq, struct ibv_srq_attr *attr);

static inline int client_srq_post(struct client_srq *srq, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad)
{
	bool never;

	return client_work_queue_post_recv(&srq->queue, client_context_of(srq->verbs.context), wr,
					   bad, &never);
}
