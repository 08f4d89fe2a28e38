/* SPDX-License-Identifier: BSD-3-Clause */
/* Segments send WQEs into packets, and retransmits from the replay table. */
#pragma once

#include "transport/qp/state.h"

/* The requester's part of qp_transmit(), for a QP in RTS or SQD. */
bool requester_transmit(struct qp *qp, uint32_t budget);
