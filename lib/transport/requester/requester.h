/* SPDX-License-Identifier: BSD-3-Clause */
/* Segments send WQEs into packets, after any that are due to be sent again. */
#pragma once

#include "transport/qp/state.h"

/* The requester's part of qp_transmit(), for a QP in RTS or SQD. */
bool requester_transmit(struct qp *qp, uint32_t budget);
