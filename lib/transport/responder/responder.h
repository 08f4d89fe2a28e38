/* SPDX-License-Identifier: BSD-3-Clause */
/* Sorting the requests that reach an RC or a UC QP: next in sequence, duplicate, or after a gap. */
#pragma once

#include "transport/qp.h"

void responder_receive(struct qp *qp, const struct packet *packet);

/* Drops the requests that came after a gap. */
void responder_discard_reordered(struct qp *qp);
