/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking and executing the requests that reach an RC or a UC QP. */
#pragma once

#include "transport/qp.h"

void responder_receive(struct qp *qp, const struct packet *packet);
