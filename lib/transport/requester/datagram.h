/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending on a UD QP: one packet for each WQE, which carries its own address. */
#pragma once

#include "transport/qp/send_wqe.h"

/* A multicast also goes to this device's own members. */
#define DATAGRAM_FRAMES_MAX 2

/* Returns false if it must be tried again. Otherwise `status` is the WQE's completion status. */
bool datagram_send(struct qp *qp, const struct send_wqe *wqe, enum ibv_wc_status *status);
