/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the PSN of each request to a connected QP: expected, duplicate, or out of sequence. */
#pragma once

#include "transport/qp/state.h"

void responder_receive(struct qp *qp, const struct packet *packet);
