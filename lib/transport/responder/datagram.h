/* SPDX-License-Identifier: BSD-3-Clause */
/* UD: one packet a message, each with its own address. */
#pragma once

#include "transport/qp.h"

/* A multicast also goes to this device's own members. */
#define DATAGRAM_FRAMES_MAX 2

/* Returns false if it found no mbuf. Otherwise `status` says how the request ended. */
bool datagram_send(struct qp *qp, const struct send_wqe *wqe, enum ibv_wc_status *status);

/* The caller has checked that the packet's address is ours, or a group that the QP has joined. */
void datagram_receive(struct qp *qp, const struct packet *packet);
