/* SPDX-License-Identifier: BSD-3-Clause */
/* An XRC target QP takes on the protection domain, receive queue and CQ of one SRQ at a time. */
#pragma once

#include "transport/qp/state.h"

/* Returns false if the QP's domain has no such SRQ, or a message for another is under way. */
bool xrc_select_srq(struct qp *qp, uint32_t srqn);

/* Call it on each of the domain's QPs before freeing an SRQ that can no longer be found. */
void xrc_forget_srq(struct qp *qp, const struct xrc_srq *srq);

/* The scope of the key in a READ that named this SRQ. No key is in it if the SRQ has gone. */
struct key_scope xrc_scope(const struct qp *qp, uint32_t srqn);
