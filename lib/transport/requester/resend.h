/* SPDX-License-Identifier: BSD-3-Clause */
/* Retransmits from the replay table what retry.h and scoreboard.h have found due. */
#pragma once

#include "transport/requester/step.h"

/* The two that send take a frame from the budget. */
enum step resend_probe(struct qp *qp, uint32_t *budget);

/* Moves the cursor to the first lost entry that may be sent again. False if there is none. */
bool resend_find_lost(struct requester *requester);
enum step resend_next(struct qp *qp, uint32_t *budget);
