/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an RC responder owes its peer. Answers leave in PSN order: those to READs and atomics first,
 * then one ACK or NAK for all that came in the round.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi/limits.h"

struct packet;
struct qp;

/* The part of a READ that is still to be sent. */
struct read_cursor {
	uint64_t va;
	uint32_t left; /* bytes */
	uint32_t psn;
};

/* Kept after it has been sent, to answer a duplicate of its request. */
struct responder_resource {
	struct read_cursor current; /* of an atomic, only the PSN */
	struct read_cursor
		interrupted; /* by a repeat of an earlier part; else none is left of it */
	uint64_t original;   /* an atomic's result */
	uint32_t rkey;
	uint32_t first_psn;
	uint32_t packets;
	uint32_t msn;
	uint8_t request_opcode;
	bool started;	/* the next packet is not the first of its response */
	bool sent_once; /* all of it has been sent at least once */
};

struct response_queue {
	uint32_t count;	    /* ever added; the last LIMIT_RD_ATOMIC are kept */
	uint64_t unsent[2]; /* a bit for each slot */
	bool ack_due;
	bool probed;	  /* and it answers a probe: see sack.h */
	bool fatal;	  /* the QP fails once the NAK has left */
	uint8_t syndrome; /* of that ACK or NAK */
	struct responder_resource
		*slots; /* LIMIT_RD_ATOMIC of them, borrowed at the first READ or atomic */
};

_Static_assert(LIMIT_RD_ATOMIC == 2 * 64, "each slot needs its bit in `unsent`");

static inline bool response_pending(const struct response_queue *responses)
{
	return responses->unsent[0] | responses->unsent[1];
}

static inline bool response_ack_is_next(const struct response_queue *responses)
{
	return responses->ack_due && !response_pending(responses);
}

static inline void response_schedule_ack(struct response_queue *responses, uint8_t syndrome)
{
	responses->ack_due = true;
	responses->syndrome = syndrome;
}

/* Forgets all that is owed. */
void response_clear(struct qp *qp);

/* False when the oldest slot still awaits its first answer. */
bool response_has_resource(const struct response_queue *responses);

/* Queues the answer to a READ or an atomic that has just been accepted. */
void response_add(struct qp *qp, const struct packet *request, uint64_t original);

/* Queues the answer to a duplicate again. Returns false if none matches it. */
bool response_repeat(struct qp *qp, const struct packet *request);

/* Both return how many frames they made. The first sends answers to READs and atomics. */
uint32_t response_send(struct qp *qp, uint32_t budget);
uint32_t response_send_ack(struct qp *qp);
