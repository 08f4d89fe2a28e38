/* SPDX-License-Identifier: BSD-3-Clause */
/* Validates the request that is next in sequence, in the specification's order, and executes it. */
#pragma once

#include "transport/qp/state.h"

/* Advances the expected PSN. Or counts the packet, schedules a NAK and returns false. */
bool execute_or_refuse(struct qp *qp, const struct packet *packet);

static inline void responder_end_message(struct responder *responder)
{
	responder->receiving = 0;
	responder->offset = 0;
}
