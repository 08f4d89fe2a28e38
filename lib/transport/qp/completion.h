/* SPDX-License-Identifier: BSD-3-Clause */
/* Completing a QP's WQEs with CQEs. */
#pragma once

#include "transport/qp/state.h"

/* Fills in the fields that every CQE has, and zeroes all others but `data`. */
static inline void qp_completion_init(const struct qp *qp, struct abi_cqe *completion,
				      uint64_t wr_id, uint8_t opcode, enum ibv_wc_status status)
{
	memset(completion, 0, offsetof(struct abi_cqe, stamp));
	completion->wr_id = wr_id;
	completion->cookie = qp->cookie;
	completion->timestamp = qp->transport->now;
	completion->qpn = qp->qpn;
	completion->status = (uint8_t)status;
	completion->opcode = opcode;
}

/* Each completes the oldest send WQE. An error makes a CQE even if the WQE is not signalled. */
void send_complete(struct qp *qp, uint64_t wr_id, uint8_t wr_opcode, uint32_t length,
		   bool signalled);
void send_complete_error(struct qp *qp, enum ibv_wc_status status);

/* Each completes the receive WQE that the responder holds. */
void qp_complete_receive(struct qp *qp, struct abi_cqe *completion, bool solicited);
void qp_fail_receive(struct qp *qp, enum ibv_wc_status status);

/* Makes the writes that wait, and then publishes the CQEs that were held back behind them. */
void transport_flush_writes(struct transport *transport);
