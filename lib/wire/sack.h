/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Selective acknowledgement between two of our own QPs, in ordinary RoCEv2 packets.
 *
 * A requester sets BECN on a probe, which other responders ignore. From then on, ours executes the
 * requests in its reorder buffer and reports them in SACKs, which precede each probe's ACK. It
 * must not do so unasked: acknowledging PSNs that Soft-RoCE has rewound past hangs it or corrupts
 * its stream.
 *
 *   a SACK:             an ACK with BECN and AckReq, whose MSN field names a run of PSNs
 *   a probe's ACK:      an ACK or a NAK with BECN alone
 *
 * A probe is a duplicate, except for one that finds out if small messages may go without AckReq.
 *
 * A SACK is only advice. Nothing completes until it is acknowledged in the ordinary way.
 */
#pragma once

#include "wire/packet.h"

/* The field holds the run's distance from the PSN that is expected, then its length less one. */
#define SACK_LENGTH_BITS 10
#define SACK_LENGTH_MAX (1U << SACK_LENGTH_BITS)

struct psn_run {
	uint32_t psn;
	uint32_t count;
};

static inline bool is_sack(const struct headers *headers)
{
	return opcode_operation(headers->opcode) == OP_ACK && headers->becn && headers->ack_request;
}

static inline struct psn_run sack_run(const struct headers *sack)
{
	return (struct psn_run){psn_add(sack->psn, 1 + (sack->msn >> SACK_LENGTH_BITS)),
				sack->msn % SACK_LENGTH_MAX + 1};
}
