/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which entries of the replay table are in flight, received or lost. As in TCP's RACK (RFC 8985),
 * a packet is lost once a later one has arrived and it has had time to turn up out of order.
 */
#pragma once

#include "transport/qp/state.h"

/* The entry's packet, or the request for it, has been sent again. */
void scoreboard_resent(struct qp *qp, struct replay_entry *entry);

/* The entry's packet has reached the responder, or its response has reached us. */
void scoreboard_received(struct qp *qp, uint32_t index, struct replay_entry *entry);

/* Everything before `end` that was sent by then has had its chance to arrive. */
static inline void scoreboard_passed(struct scoreboard *scoreboard, uint32_t end, uint64_t sent_at)
{
	if (index_before(scoreboard->latest.end, end))
		scoreboard->latest.end = end;
	scoreboard->latest.sent_at = RTE_MAX(scoreboard->latest.sent_at, sent_at);
}

/* Sets `check_at` if something is missing. */
void scoreboard_watch(struct qp *qp);

/* Marks overdue entries as lost. Call it at `check_at`. */
void scoreboard_check(struct qp *qp);

/* Go-back-N: marks all from `index` on as lost, but for responses in the reorder buffer. */
void scoreboard_rewind(struct qp *qp, uint32_t index);
