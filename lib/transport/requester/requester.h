/* SPDX-License-Identifier: BSD-3-Clause */
/* Cutting send requests into packets, and sending again from the replay table. */
#pragma once

#include "transport/qp/state.h"

/* As qp_transmit(), for a QP in RTS or SQD. */
bool requester_transmit(struct qp *qp, uint32_t budget);
