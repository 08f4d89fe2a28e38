/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The InfiniBand transport. It does no I/O and reads no clock, so a simulator can stand in for the
 * worker. Each folder includes only those below it:
 *
 *   transport.h, qp.h, modify_qp.h   the entry points
 *   responder/    checks and executes requests; sends ACKs, NAKs (RNR too) and READ responses
 *   requester/    turns WQEs into packets; handles ACKs and NAKs; retransmits
 *   qp/           the QP's state; fetching WQEs; writing CQEs; the error state
 *   queue/        SQ, RQ and CQ rings; the replay table; the reorder buffer
 *   congestion/   the congestion window and DCQCN
 *   core/         per-worker state, counters, paths and frames
 *
 * In each round a worker sets `now`, and gives every frame to transport_parse(), transport_verify()
 * and qp_receive(). It calls transport_flush_writes() before it frees the frames. Then it calls
 * qp_expire(), qp_transmit() and transport_flush_reads(), empties both frame queues, and calls
 * transport_notify().
 */
#pragma once

#include "transport/core/frame.h"
#include "transport/qp/completion.h"

/* Returns 0 or -ENOMEM. */
int transport_init(struct transport *transport, const struct pools *pools);
void transport_fini(struct transport *transport);

/*
 * Returns false, having counted why, if the frame must be dropped. A request with an unknown opcode
 * or a wrong length passes with no traits and no payload, since an RC responder must NAK it.
 */
bool transport_parse(struct transport *transport, const struct rte_mbuf *frame,
		     struct packet *packet);

/* Checks the ICRC and the partition key. */
bool transport_verify(struct transport *transport, const struct packet *packet);
