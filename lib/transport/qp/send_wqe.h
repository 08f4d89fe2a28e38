/* SPDX-License-Identifier: BSD-3-Clause */
/* Fetching a send WQE, and what each of its opcodes means. */
#pragma once

#include "transport/qp/state.h"

/* The engine's copy of a send WQE. Its slot stays valid until it completes. */
struct send_wqe {
	struct abi_send_wqe head;
	uint32_t index;
	uint32_t length;
	const uint8_t *inline_data; /* in shared memory; NULL when `sgl` holds the data */
	struct sgl sgl;
	struct ibv_sge sges[LIMIT_SGE];
};

/* How a work request's opcode goes on the wire and completes. */
struct wqe_kind {
	uint16_t qp_types; /* a bit for each enum ibv_qp_type that allows it */
	uint8_t wc_opcode;
	bool local;			   /* needs no packet */
	bool scatters;			   /* its SGEs are written, not read */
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

/* Copies a WQE out of the send queue and validates it. Its keys are checked when they are used. */
enum ibv_wc_status send_wqe_fetch(const struct qp *qp, uint32_t index, struct send_wqe *wqe);
