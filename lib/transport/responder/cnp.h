/* SPDX-License-Identifier: BSD-3-Clause */
/* DCQCN's notification point: packets with a CE mark draw CNPs, at a limited rate. */
#pragma once

#include "transport/qp/state.h"

/* A packet with a CE mark has arrived. */
void cnp_schedule(struct qp *qp);

/* Sends the CNP that is due. Returns how many frames it made. */
uint32_t cnp_send(struct qp *qp);
