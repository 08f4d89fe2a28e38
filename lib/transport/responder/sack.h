/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Selective acknowledgement between two of our own QPs, in ordinary RoCEv2 packets.
 *
 * A requester sets BECN on a probe, which other responders ignore. Ours takes it as leave to use
 * the packets that it has kept, for the rest of the connection. It must not otherwise:
 * acknowledging PSNs that Soft-RoCE has rewound past hangs it or corrupts its stream. From then on
 * it reports what it keeps, and it answers each probe once it has reported everything.
 *
 *   a SACK:             an ACK with BECN and AckReq, whose MSN field names a run of PSNs
 *   a probe's answer:   an ACK or a NAK with BECN alone
 *
 * A SACK is only advice. Nothing completes until it is acknowledged in the ordinary way.
 */
#pragma once

#include "wire/packet.h"

/* The field holds the run's distance from the PSN that is expected, then its length less one. */
#define SACK_LENGTH_BITS 10
#define SACK_LENGTH_MAX (1U << SACK_LENGTH_BITS)
#define SACK_QUEUE_RUNS 512

struct qp;

struct psn_run {
	uint32_t psn;
	uint32_t count;
};

/* Each run is reported in two rounds, since a lost SACK would look like a burst of loss. */
struct sack_queue {
	uint32_t count;
	uint32_t old;  /* how many at the front have been reported once */
	uint32_t next; /* to be sent in this round */
	bool due;
	struct psn_run runs[SACK_QUEUE_RUNS];
};

static inline void sack_queue_clear(struct sack_queue *queue)
{
	queue->count = queue->old = queue->next = 0;
	queue->due = false;
}

static inline bool is_sack(const struct headers *headers)
{
	return headers->opcode == OP_ACK && headers->becn && headers->ack_request;
}

static inline struct psn_run sack_run(const struct headers *sack)
{
	return (struct psn_run){psn_add(sack->psn, 1 + (sack->msn >> SACK_LENGTH_BITS)),
				sack->msn % SACK_LENGTH_MAX + 1};
}

/* For a responder: queues the report of a packet that it has kept, or of them all. */
void sack_add(struct qp *qp, const struct packet *packet);
void sack_add_all(struct qp *qp);

/* Returns how many frames it made. */
uint32_t sack_send(struct qp *qp, uint32_t budget);
