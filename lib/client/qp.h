/* SPDX-License-Identifier: BSD-3-Clause */
/* Queue pairs. "client/send.h" posts to the send queue. */
#pragma once

#include "client/pd.h"
#include "client/qp_state.h"
#include "client/queue/doorbell.h"
#include "client/xrcd.h"

/* The opcodes of a transport, as bits; 0 for one that we lack. */
uint32_t client_qp_opcodes(enum ibv_qp_type type);

/* `flags` are enum ibv_qp_create_flags. Writes the sizes that it gave back to `attr->cap`. */
int client_qp_create(struct client_pd *pd, struct ibv_qp_init_attr *attr, uint32_t flags,
		     struct client_qp **qp);

/* Opens the domain's XRC target QP with this number or, if `qpn` is NULL, makes one. */
int client_qp_open_target(struct client_xrcd *xrcd, const uint32_t *qpn, void *qp_context,
			  struct client_qp **qp);

/* Destroying a QP, or moving it to RESET, drops its completions that have not been polled. */
int client_qp_destroy(struct client_qp *qp);
int client_qp_modify(struct client_qp *qp, const struct ibv_qp_attr *attr, uint32_t mask);

int client_qp_query(struct client_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init);

int client_qp_attach(struct client_qp *qp, const union ibv_gid *group);
int client_qp_detach(struct client_qp *qp, const union ibv_gid *group);

/* Posts up to the first request that fails, which `bad` then points to. */
static inline int client_qp_post_recv(struct client_qp *qp, struct ibv_recv_wr *wr,
				      struct ibv_recv_wr **bad)
{
	struct client_context *context = client_context_of(qp->verbs.context);
	bool ring;
	const int error = client_work_queue_post_recv(&qp->recv, context, wr, bad, &ring);

	if (ring)
		client_ring(context, qp->send.shared->worker, qp->verbs.qp_num, ABI_OCCASION_POST);
	return error;
}
