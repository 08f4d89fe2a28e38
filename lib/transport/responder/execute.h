/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking a request packet that is next in sequence, in the specification's order, and carrying it
 * out. */
#pragma once

#include "transport/qp/state.h"

/* Moves the responder past the packet; or counts it, arranges its NAK and returns false. */
bool execute_or_refuse(struct qp *qp, const struct packet *packet);

static inline void responder_end_message(struct responder *responder)
{
	responder->receiving = 0;
	responder->offset = 0;
}
