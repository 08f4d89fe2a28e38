/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends a reliable responder's responses in PSN order: those to READs and atomics first, then one
 * coalesced ACK or NAK for all the requests of the round.
 */
#pragma once

#include "transport/qp/state.h"

static inline bool response_ack_is_next(const struct response_queue *responses)
{
	return responses->ack_due && !response_pending(responses);
}

static inline void response_schedule_ack(struct response_queue *responses, uint8_t syndrome)
{
	responses->ack_due = true;
	responses->syndrome = syndrome;
}

/* False if the oldest responder resource has not yet sent its whole response. */
bool response_has_resource(const struct response_queue *responses);

/* Queues the response to a READ or an atomic that has just been accepted. */
void response_add(struct qp *qp, const struct packet *request, uint64_t original);

/* Queues the response to a duplicate again. Returns false if no resource matches it. */
bool response_repeat(struct qp *qp, const struct packet *request);

/* Each returns how many frames it made: READ and atomic responses, or the ACK or NAK. */
uint32_t response_send(struct qp *qp, uint32_t budget);
uint32_t response_send_ack(struct qp *qp);
