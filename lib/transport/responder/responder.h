/* SPDX-License-Identifier: BSD-3-Clause */
/* Sorting the requests that reach an RC or a UC QP: next in sequence, duplicate, or after a gap. */
#pragma once

#include "transport/qp/state.h"

void responder_receive(struct qp *qp, const struct packet *packet);
