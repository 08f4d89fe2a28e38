/* SPDX-License-Identifier: BSD-3-Clause */
/* Validates the request that is next in sequence, in the specification's order, and executes it. */
#pragma once

#include "transport/qp/state.h"

/* Advances the expected PSN. Or counts the packet, schedules a NAK and returns false. */
bool execute_or_refuse(struct qp *qp, const struct packet *packet);

/* Fails a reliable QP whose `fault` has been set. The writer must have been flushed. */
void execute_refuse_fault(struct qp *qp);
