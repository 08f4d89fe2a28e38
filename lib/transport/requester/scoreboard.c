/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/requester/scoreboard.h"

/*
 * A late packet is waited for in steps of a quarter of the round trip. One that comes after it was
 * given up adds a step, and a series of true losses takes one away.
 */
#define REORDER_STEPS_MAX 7
#define TRUE_LOSSES_PER_STEP 16

/*
 * A buffer that overflows loses packets close together. Each lost packet adds to a score and each
 * other takes 1 away, so six in a row reach the limit, and random loss of 5% next to never does.
 */
#define SCORE_OF_LOSS 4
#define SCORE_OF_OVERFLOW 24

static void take_out_of_flight(struct qp *qp, struct replay_entry *entry, enum replay_state state)
{
	struct scoreboard *scoreboard = &qp->requester.scoreboard;

	if (likely(entry->state == REPLAY_IN_FLIGHT))
		qp->share.in_flight -= packet_charge(entry->len);
	else
		scoreboard->lost -= entry->state == REPLAY_LOST;
	entry->state = state;
}

static void look_again_from(struct scoreboard *scoreboard, uint32_t index)
{
	if (!scoreboard->lost || index_before(index, scoreboard->cursor))
		scoreboard->cursor = index;
}

static void mark_lost(struct qp *qp, uint32_t index, struct replay_entry *entry)
{
	look_again_from(&qp->requester.scoreboard, index);
	take_out_of_flight(qp, entry, REPLAY_LOST);
	qp->requester.scoreboard.lost++;
}

void scoreboard_resent(struct qp *qp, struct replay_entry *entry)
{
	const uint32_t charge = packet_charge(entry->len);

	if (entry->state == REPLAY_RECEIVED)
		return;
	take_out_of_flight(qp, entry, REPLAY_IN_FLIGHT);
	peer_charge(&qp->share, charge);
	entry->sent_at = qp->transport->now;
	entry->resent = true;
}

/* Adapts the reordering window. Returns false if the original arrived, and not the resend. */
static bool judge_late_arrival(const struct qp *qp, const struct replay_entry *entry)
{
	struct peer_path *peer = qp->share.peer;

	if (entry->state == REPLAY_LOST ||
	    qp->transport->now - entry->sent_at < peer->cwnd.min_rtt / 2) {
		peer->reorder_steps += peer->reorder_steps < REORDER_STEPS_MAX;
		peer->true_losses = 0;
		cwnd_unlose(&peer->cwnd, packet_charge(entry->len));
		return false;
	}
	if (++peer->true_losses % TRUE_LOSSES_PER_STEP == 0)
		peer->reorder_steps -= peer->reorder_steps > 0;
	return true;
}

void scoreboard_received(struct qp *qp, uint32_t index, struct replay_entry *entry)
{
	struct scoreboard *scoreboard = &qp->requester.scoreboard;
	bool dated = true;

	if (unlikely(entry->resent || entry->state == REPLAY_LOST)) {
		dated = index_before(index, scoreboard->latest.end) &&
			judge_late_arrival(qp, entry);
		/* The next gap in its READ request may have been waiting for it. */
		if (entry->awaits_response)
			look_again_from(scoreboard, index);
	}
	qp->share.peer->cwnd.delivered += packet_charge(entry->len);
	scoreboard_passed(scoreboard, index + 1, dated ? entry->sent_at : 0);
	take_out_of_flight(qp, entry, REPLAY_RECEIVED);
}

void scoreboard_watch(struct qp *qp)
{
	struct scoreboard *scoreboard = &qp->requester.scoreboard;
	const struct peer_path *peer = qp->share.peer;

	if (likely(!index_before(qp->requester.replay.head, scoreboard->latest.end))) {
		scoreboard->check_at = 0;
	} else if (!scoreboard->check_at) {
		scoreboard->settled = scoreboard->latest;
		scoreboard->check_at =
			qp->transport->now + 1 + (peer->reorder_steps + 1ULL) * peer->cwnd.srtt / 4;
	}
}

static bool is_overdue(const struct replay_entry *entry, const struct arrivals *arrivals)
{
	return entry->state == REPLAY_IN_FLIGHT &&
	       (!entry->resent || entry->sent_at < arrivals->sent_at);
}

void scoreboard_check(struct qp *qp)
{
	const struct replay *replay = &qp->requester.replay;
	struct scoreboard *scoreboard = &qp->requester.scoreboard;
	const struct arrivals *settled = &scoreboard->settled;
	uint32_t bytes = 0, score = 0;
	uint64_t sent_at = 0;
	bool overflow = false;
	bool in_gap = false;

	for (uint32_t i = replay->head; index_before(i, settled->end); i++) {
		struct replay_entry *entry = replay_at(replay, i);

		if (!is_overdue(entry, settled)) {
			score -= score > 0;
			in_gap = false;
			continue;
		}
		mark_lost(qp, i, entry);
		qp->transport->counters[COUNTER_repairs] += !in_gap;
		in_gap = true;
		/* The responses to a request that was lost never were on the path. */
		if (entry->awaits_response &&
		    !index_before(i - entry->before, scoreboard->executed))
			continue;
		bytes += packet_charge(entry->len);
		sent_at = RTE_MAX(sent_at, entry->sent_at);
		score += SCORE_OF_LOSS;
		overflow |= score >= SCORE_OF_OVERFLOW;
	}
	if (bytes) {
		qp->requester.retry.lossy = true;
		peer_lose(&qp->share, bytes, overflow, sent_at);
	}
	scoreboard->check_at = 0;
	if (scoreboard->latest.end != settled->end ||
	    scoreboard->latest.sent_at != settled->sent_at)
		scoreboard_watch(qp);
}

void scoreboard_rewind(struct qp *qp, uint32_t index)
{
	const struct replay *replay = &qp->requester.replay;
	struct scoreboard *scoreboard = &qp->requester.scoreboard;

	for (; index != replay->tail; index++) {
		struct replay_entry *entry = replay_at(replay, index);

		if (entry->state != REPLAY_RECEIVED || index == replay->head ||
		    !(entry->awaits_response || index_before(index, scoreboard->executed)))
			mark_lost(qp, index, entry);
	}
	scoreboard->latest.end = scoreboard->executed;
	scoreboard->check_at = 0;
}
