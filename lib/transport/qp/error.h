/* SPDX-License-Identifier: BSD-3-Clause */
/* Moving a QP to the error state, and flushing its work queues. */
#pragma once

#include "transport/qp/state.h"

/* Enters the error state, and flushes both queues. That is no fault if the program asks for it. */
void qp_enter_error(struct qp *qp);
void qp_fail(struct qp *qp);

/* Completes the oldest send WQE with this error. A reliable QP enters ERR, and any other SQE. */
void qp_fail_send(struct qp *qp, enum ibv_wc_status status);

/* Frees what the requester and the responder hold, and stops their timers. */
void qp_stop(struct qp *qp);

/* Each completes WQEs with IBV_WC_WR_FLUSH_ERR. The first returns true if more may remain. */
bool qp_flush_sends(struct qp *qp);
void qp_flush_receives(struct qp *qp);
