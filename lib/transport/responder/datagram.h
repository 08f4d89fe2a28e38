/* SPDX-License-Identifier: BSD-3-Clause */
/* Receiving on a UD QP. */
#pragma once

#include "transport/qp/state.h"

/* The caller has checked that the packet's address is ours, or a group that the QP has joined. */
void datagram_receive(struct qp *qp, const struct packet *packet);
