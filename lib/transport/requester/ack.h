/* SPDX-License-Identifier: BSD-3-Clause */
/* What an RC requester does with responses: ACKs, NAKs, READ data and atomic results. */
#pragma once

#include "transport/qp/state.h"

void ack_receive(struct qp *qp, const struct packet *packet);

/* Fails the READ or atomic whose response could not be stored. */
void ack_refuse_store(struct qp *qp);
