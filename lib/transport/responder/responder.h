/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the PSN of each request to a connected QP: expected, duplicate, or out of sequence. */
#pragma once

#include "transport/qp/state.h"

void responder_receive(struct qp *qp, const struct packet *packet);

/*
 * For a QP that has failed in binding or invalidating a window. The peer may be using that window,
 * and is told that its access has ended rather than left to time out.
 */
void responder_deny(struct qp *qp, const struct packet *packet);
