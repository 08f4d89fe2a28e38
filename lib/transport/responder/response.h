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
struct extent {
	uint64_t va;
	uint32_t left; /* bytes */
	uint32_t psn;
};

/* Kept after it has been sent, to answer a duplicate of its request. */
struct answer {
	struct extent current;	   /* of an atomic, only the PSN */
	struct extent interrupted; /* by a repeat of an earlier part; else none is left of it */
	uint64_t original;	   /* an atomic's result */
	uint32_t rkey;
	uint32_t first_psn;
	uint32_t packets;
	uint32_t msn;
	uint8_t request_opcode;
	bool started;  /* the next packet is not the first of its response */
	bool answered; /* all of it has been sent at least once */
};

struct answers {
	uint32_t count;	    /* ever added; the last LIMIT_RD_ATOMIC are kept */
	uint64_t unsent[2]; /* a bit for each slot */
	bool ack_due;
	bool probed;	      /* and it answers a probe: see sack.h */
	bool fatal;	      /* the QP fails once the NAK has left */
	uint8_t syndrome;     /* of that ACK or NAK */
	struct answer *slots; /* LIMIT_RD_ATOMIC of them, borrowed at the first READ or atomic */
};

_Static_assert(LIMIT_RD_ATOMIC == 2 * 64, "each slot needs its bit in `unsent`");

static inline bool answers_any_unsent(const struct answers *answers)
{
	return answers->unsent[0] | answers->unsent[1];
}

static inline bool answers_ack_is_next(const struct answers *answers)
{
	return answers->ack_due && !answers_any_unsent(answers);
}

static inline void answers_schedule_ack(struct answers *answers, uint8_t syndrome)
{
	answers->ack_due = true;
	answers->syndrome = syndrome;
}

/* Forgets all that is owed. */
void answers_clear(struct qp *qp);

/* False when the oldest slot still awaits its first answer. */
bool answers_have_room(const struct answers *answers);

/* Queues the answer to a READ or an atomic that has just been accepted. */
void answers_add(struct qp *qp, const struct packet *request, uint64_t original);

/* Queues the answer to a duplicate again. Returns false if none matches it. */
bool answers_repeat(struct qp *qp, const struct packet *request);

/* Both return how many frames they made. The first sends answers to READs and atomics. */
uint32_t answers_send(struct qp *qp, uint32_t budget);
uint32_t answers_send_ack(struct qp *qp);
