/* SPDX-License-Identifier: BSD-3-Clause */
/* Queue pairs. "client/send.h" posts to the send queue. */
#pragma once

#include "client/device/event_source.h"
#include "client/pd.h"
#include "client/queue/doorbell.h"
#include "client/queue/work_queue.h"

struct client_qp {
	union {
		struct ibv_qp verbs; /* its mutex orders changes of state */
		struct ibv_qp_ex extended;
	};

	/* Under the send queue's lock. */
	struct client_work_queue send;
	uint32_t opcodes; /* a bit for each enum ibv_wr_opcode that the transport has */
	uint32_t max_inline;
	uint32_t pd_handle;
	uint32_t worker;
	bool fenced;	    /* a fenced request may still be waiting... */
	uint32_t fence_end; /* ...in the slot before this index */
	int batch_error;    /* for whoever builds a batch over several calls */

	_Atomic uint32_t send_retired; /* written by whoever polls the send CQ */
	struct client_work_queue recv;
	struct outstanding *outstanding; /* that queue's, or its SRQ's */
	bool signal_all;
	struct client_event_source source;
	LIST_ENTRY(client_qp) link; /* among its send CQ's senders */
	LIST_ENTRY(client_qp) receiver_link;
};

static inline struct client_qp *client_qp_of(struct ibv_qp *verbs)
{
	return (struct client_qp *)verbs;
}

/* The opcodes of a transport, as bits; 0 for one that we lack. */
uint32_t client_qp_opcodes(enum ibv_qp_type type);

/* `flags` are enum ibv_qp_create_flags. Writes the sizes that it gave back to `attr->cap`. */
int client_qp_create(struct client_pd *pd, struct ibv_qp_init_attr *attr, uint32_t flags,
		     struct client_qp **qp);

/* Destroying a QP, or moving it to RESET, drops its completions that have not been polled. */
int client_qp_destroy(struct client_qp *qp);
int client_qp_modify(struct client_qp *qp, const struct ibv_qp_attr *attr, uint32_t mask);

int client_qp_query(struct client_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init);

/* The signalled sends whose completions have yet to be polled. Needs the send CQ's lock. */
uint32_t client_qp_count_signalled(const struct client_qp *qp);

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
		client_ring(context, qp->worker, qp->verbs.qp_num);
	return error;
}
