/* SPDX-License-Identifier: BSD-3-Clause */
/* Reports the contents of the reorder buffer to the requester. wire/sack.h has the format. */
#pragma once

#include "transport/qp/state.h"

/* Queues a SACK for one packet in the reorder buffer, or for all of them. */
void sack_add(struct qp *qp, const struct packet *packet);
void sack_add_all(struct qp *qp);

/* Returns how many frames it made. */
uint32_t sack_send(struct qp *qp, uint32_t budget);
