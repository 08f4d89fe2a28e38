/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's side of a send queue, and what each kind of request means. */
#pragma once

#include "abi/limits.h"
#include "abi/queue.h"
#include "mem/sgl.h"
#include "wire/opcode.h"

struct transport;
struct qp;

struct send_queue {
	struct abi_work_queue *shared;
	uint32_t mask;
	uint32_t stride;
	uint32_t produced;  /* as last read from the client */
	uint32_t next;	    /* the request being cut into packets, or the next to be */
	uint32_t completed; /* the oldest request that is outstanding */
	bool parked;	    /* nothing new will come without a doorbell */
};

/* The engine's copy of a request. A slot stays ours until it completes, so it can be read again. */
struct send_wqe {
	struct abi_send_wqe head;
	uint32_t index;
	uint32_t length;
	const uint8_t *inline_data; /* in the slot; NULL when `sgl` holds the data */
	struct sgl sgl;
	struct ibv_sge sges[LIMIT_SGE];
};

/* How a work request's opcode goes on the wire and completes. */
struct wqe_kind {
	uint8_t qp_types; /* a bit for each enum ibv_qp_type that allows it */
	uint8_t wc_opcode;
	bool local;			   /* needs no packet */
	bool scatters;			   /* its list is written, not read */
	uint8_t first, middle, last, only; /* enum operation */
};

extern const struct wqe_kind wqe_kinds[UINT8_MAX + 1];

/* No type of QP allows an opcode that is unknown. */
static inline const struct wqe_kind *wqe_kind(uint8_t wr_opcode)
{
	return &wqe_kinds[wr_opcode];
}

static inline bool wqe_consumes_recv(uint8_t wr_opcode)
{
	return opcode_traits(wqe_kind(wr_opcode)->only) & (IS_SEND | HAS_IMMEDIATE);
}

void send_queue_init(struct send_queue *queue, struct abi_work_queue *shared,
		     const struct ibv_qp_cap *cap);

/* True if there is a request at `next`. If not, the client will ring when there is. */
bool send_queue_has_next(struct send_queue *queue, struct transport *transport);

/* Drops what is posted. */
void send_queue_discard(struct send_queue *queue);

/* Copies a request and checks its form. Its keys are checked when they are used. */
enum ibv_wc_status send_wqe_fetch(const struct qp *qp, uint32_t index, struct send_wqe *wqe);

/* Ends the oldest request well. */
void send_complete(struct qp *qp, uint64_t wr_id, uint8_t wr_opcode, uint32_t length,
		   bool signalled);

/* Ends the oldest request with an error, signalled or not. */
void send_complete_error(struct qp *qp, enum ibv_wc_status status);
