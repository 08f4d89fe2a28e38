/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Posting to a send queue: whole lists of requests, or a batch that is built in place.
 *
 * A batch starts with client_send_begin(). Each request is client_send_add() and then the calls
 * that fill it in. client_send_commit() shows the engine all of them, and client_send_cancel()
 * none.
 */
#pragma once

#include "client/qp.h"

/* Posts up to the first request that fails, which `bad` then points to. */
int client_post_send(struct client_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);

/* Binds a window of type 1, and gives it its next key. */
int client_post_bind(struct client_qp *qp, struct ibv_mw *mw, const struct ibv_mw_bind *bind);

/* Locks the queue. After -CLIENT_GONE nothing may be added, and the batch must be cancelled. */
int client_send_begin(struct client_qp *qp);
void client_send_commit(struct client_qp *qp);
void client_send_cancel(struct client_qp *qp);

/* Fails with -ENOMEM if the queue is full, and -EINVAL for a wrong state or opcode. */
int client_send_add(struct client_qp *qp, uint64_t wr_id, enum ibv_wr_opcode opcode,
		    unsigned int flags, struct abi_send_wqe **wqe);

/* The request that was added last, or NULL if the batch is empty. */
static inline struct abi_send_wqe *client_send_last(const struct client_qp *qp)
{
	const struct client_work_queue *queue = &qp->send;

	return queue->produced == queue->published
		       ? NULL
		       : client_work_queue_slot(queue, queue->produced - 1);
}

/* A request has registered memory, or inline bytes to which each call appends. */
int client_send_set_sges(struct client_qp *qp, struct abi_send_wqe *wqe, const struct ibv_sge *sges,
			 size_t count);
int client_send_append(struct client_qp *qp, struct abi_send_wqe *wqe, const void *bytes,
		       size_t len);

int client_send_set_address(struct client_qp *qp, struct abi_send_wqe *wqe, struct ibv_ah *ah,
			    uint32_t qpn, uint32_t qkey);

/* `type` is the kind of window that the program's call is meant for. Updates `mw->rkey`. */
int client_send_set_bind(struct abi_send_wqe *wqe, enum ibv_mw_type type, struct ibv_mw *mw,
			 uint32_t new_key, const struct ibv_mw_bind_info *info);
