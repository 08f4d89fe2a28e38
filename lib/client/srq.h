/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. */
#pragma once

#include "client/device/event_source.h"
#include "client/pd.h"
#include "client/queue/work_queue.h"

struct client_srq {
	struct ibv_srq verbs;
	struct client_work_queue queue;
	_Atomic uint32_t users;
	struct client_event_source source;
};

static inline struct client_srq *client_srq_of(struct ibv_srq *verbs)
{
	return (struct client_srq *)verbs;
}

/* Writes the sizes that it gave back to `attr`, and ignores the limit there. */
int client_srq_create(struct client_pd *pd, struct ibv_srq_attr *attr, struct client_srq **srq);

/* Fails with -EBUSY while a QP uses it. */
int client_srq_destroy(struct client_srq *srq);

/* Asks for one IBV_EVENT_SRQ_LIMIT_REACHED when fewer than `limit` requests are left. */
int client_srq_arm(struct client_srq *srq, uint32_t limit);

int client_srq_query(struct client_srq *srq, struct ibv_srq_attr *attr);

static inline int client_srq_post(struct client_srq *srq, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad)
{
	bool never;

	return client_work_queue_post_recv(&srq->queue, client_context_of(srq->verbs.context), wr,
					   bad, &never);
}
