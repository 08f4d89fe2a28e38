/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/retry.h"

#include "transport/qp.h"
#include "wire/aeth.h"

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL

#define TIMEOUT_UNIT 4096ULL
/* 17 ms. A software peer that waits for a processor can be silent for nearly that long. */
#define TIMEOUT_CODE_MIN 12
#define RNR_RETRY_FOREVER 7

#define PROBE_UNMEASURED (2 * MILLISECOND)
#define PROBE_MIN (100 * MICROSECOND)
/* Timers that fire in vain cost a sleeping worker dearly, so a path that has lost nothing waits
 * longer. */
#define PROBE_MIN_LOSSLESS (2 * MILLISECOND)
#define PROBE_MAX (1000 * MILLISECOND)
#define BACKOFF_MAX 12
#define TRUST_MAX 3
#define DISTRUST_MAX 127
/* Silence for this long means a stalled peer rather than a lost packet. */
#define STALLED (50 * MILLISECOND)

uint64_t retry_ack_timeout(const struct qp *qp)
{
	return qp->attr.timeout ? TIMEOUT_UNIT << RTE_MAX(qp->attr.timeout, TIMEOUT_CODE_MIN) : 0;
}

static uint64_t probe_interval(const struct retry *retry)
{
	const uint64_t round_trip = retry->round_trip;
	const uint64_t margin = RTE_MAX(round_trip, 4ULL * retry->round_trip_spread);
	const uint64_t least = retry->lossy ? PROBE_MIN : PROBE_MIN_LOSSLESS;
	const uint64_t base = round_trip ? RTE_MAX(round_trip + margin, least) : PROBE_UNMEASURED;

	return RTE_MIN(base << retry->backoff, PROBE_MAX);
}

static void start_timers(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;
	const uint64_t timeout = retry_ack_timeout(qp);

	retry->timeout_at = timeout ? qp->lane->now + timeout : 0;
	retry->probe_at = qp->lane->now + probe_interval(retry);
}

static void stop_timers(struct retry *retry)
{
	retry->timeout_at = 0;
	retry->probe_at = 0;
	retry->probe_due = false;
	retry->half_asked = false;
}

/* The timers start again with the first packet that is resent. */
static void go_back(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;

	lane_count(qp->lane, COUNTER_rewinds);
	retry->lossy = true;
	qp->requester.replay.cursor = qp->requester.replay.head;
	stop_timers(retry);
	retry->timed_at = 0;
	retry->probe_unanswered = false;
	retry->went_back = true;
}

/* Fails the request and returns false if none is left. */
static bool spend_retry(struct qp *qp)
{
	if (qp->requester.retry.retries_spent++ < qp->attr.retry_cnt)
		return true;
	lane_count(qp->lane, COUNTER_retries_exceeded);
	qp_fail_request(qp, IBV_WC_RETRY_EXC_ERR);
	return false;
}

/* The responder keeps no READ or atomic, and a rewind that is under way had better go on. */
static bool can_repair(const struct requester *requester)
{
	return !requester->awaited && requester->replay.cursor == requester->replay.tail &&
	       replay_count(&requester->replay) > 1 && !requester->retry.rewinds_left;
}

bool retry_probe_asks(const struct qp *qp)
{
	return qp->requester.retry.repairing ||
	       (qp->requester.retry.trust && can_repair(&qp->requester));
}

/* Learns from an answer whether the peer uses what it kept. `next_psn` is what it wants now. */
static void judge_peer(struct retry *retry, uint32_t next_psn)
{
	if (!retry->probe_unanswered || !retry->repairing ||
	    !psn_before(retry->probed_psn, next_psn))
		return;
	if (next_psn != psn_add(retry->probed_psn, 1)) {
		retry->trust = TRUST_MAX;
		retry->distrust = 0;
	} else if (retry->trust) {
		retry->trust--;
	} else {
		retry->distrust = (uint8_t)RTE_MIN(2 * retry->distrust + 1, DISTRUST_MAX);
		retry->rewinds_left = retry->distrust;
	}
}

static void recover(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;

	if (!can_repair(&qp->requester)) {
		retry->rewinds_left -= retry->rewinds_left > 0;
		go_back(qp);
		return;
	}
	lane_count(qp->lane, COUNTER_repairs);
	retry->lossy = true;
	stop_timers(retry);
	retry->probe_unanswered = false;
	retry->probe_due = true;
	retry->repairing = true;
	retry->went_back = true;
}

void retry_packet_sent(struct qp *qp, const struct headers *headers)
{
	struct retry *retry = &qp->requester.retry;

	if (!retry->probe_at)
		start_timers(qp);
	if (headers->ack_request && !retry->timed_at && !retry->ambiguous) {
		retry->timed_at = qp->lane->now;
		retry->timed_psn = headers->psn;
	}
}

void retry_probe_sent(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;

	retry->probe_due = false;
	retry->probe_unanswered = true;
	retry->probed_psn = replay_oldest(&qp->requester.replay)->headers.psn;
	/* After a NAK the first transmission is known to be lost, so the answer can be timed. */
	retry->timed_psn = retry->probed_psn;
	retry->timed_at = retry->repairing ? qp->lane->now : 0;
	if (!retry->probe_at)
		start_timers(qp);
}

/* The estimator of RFC 6298. As there, the backoff stays until a clean measurement. */
static void measure_round_trip(struct retry *retry, uint64_t now)
{
	const uint32_t sample = (uint32_t)RTE_MIN(now - retry->timed_at + 1, PROBE_MAX);
	const uint32_t smoothed = retry->round_trip ? retry->round_trip : sample;
	const uint32_t error = sample > smoothed ? sample - smoothed : smoothed - sample;

	retry->round_trip = smoothed - smoothed / 8 + sample / 8;
	retry->round_trip_spread += error / 4 - retry->round_trip_spread / 4;
	retry->timed_at = 0;
	retry->backoff = 0;
}

void retry_progress(struct qp *qp, uint32_t psn)
{
	struct retry *retry = &qp->requester.retry;

	if (retry->timed_at && psn_before(retry->timed_psn, psn))
		measure_round_trip(retry, qp->lane->now);
	retry->retries_spent = 0;
	retry->rnr_retries_spent = 0;
	retry->went_back = false;
	retry->ambiguous = false;

	stop_timers(retry);
	if (replay_count(&qp->requester.replay) && !retry_in_rnr_wait(retry))
		start_timers(qp);
}

void retry_ack_arrived(struct qp *qp, uint32_t psn)
{
	struct retry *retry = &qp->requester.retry;
	const bool only_probe = retry->probe_unanswered && psn == retry->probed_psn;

	/* With nothing behind the probe, an answer tells nothing of the peer. */
	if (!only_probe || replay_count(&qp->requester.replay))
		judge_peer(retry, psn_add(psn, 1));
	retry->probe_unanswered = false;
	if (!only_probe || !replay_count(&qp->requester.replay))
		return;
	/* The responder has used nothing beyond the probe. */
	if (retry->repairing) {
		recover(qp);
	} else if (retry->trust) {
		retry->trust--;
		recover(qp);
	} else {
		go_back(qp);
	}
}

void retry_gap_seen(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;

	/* Every packet behind a gap tells of it again. */
	if (retry->went_back || retry_in_rnr_wait(retry))
		return;
	judge_peer(retry, replay_oldest(&qp->requester.replay)->headers.psn);
	if (spend_retry(qp))
		recover(qp);
}

void retry_rnr_seen(struct qp *qp, uint8_t timer_code)
{
	struct retry *retry = &qp->requester.retry;
	const uint64_t until = qp->lane->now + aeth_rnr_delay_ns(timer_code);

	if (retry_in_rnr_wait(retry)) {
		retry->rnr_until = RTE_MAX(retry->rnr_until, until);
		return;
	}
	if (qp->attr.rnr_retry != RNR_RETRY_FOREVER &&
	    retry->rnr_retries_spent++ >= qp->attr.rnr_retry) {
		lane_count(qp->lane, COUNTER_rnr_retries_exceeded);
		qp_fail_request(qp, IBV_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	go_back(qp);
	replay_shed(&qp->requester.replay);
	/* The peer is alive, so timeouts before this NAK no longer count against it. */
	retry->retries_spent = 0;
	retry->went_back = false;
	retry->rnr_until = until;
	qp->rnr_waits++;
}

static void timeout_expired(struct qp *qp)
{
	lane_count(qp->lane, COUNTER_timeouts);
	replay_shed(&qp->requester.replay);
	qp->requester.retry.ambiguous = true;
	if (spend_retry(qp))
		go_back(qp);
}

static void probe_expired(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;

	if (probe_interval(retry) >= STALLED)
		replay_shed(&qp->requester.replay);
	if (retry->backoff < BACKOFF_MAX)
		retry->backoff++;
	retry->probe_at = qp->lane->now + probe_interval(retry);
	lane_count(qp->lane, COUNTER_probes);
	retry->probe_due = true;
	retry->repairing = false;
	/* What the probe brings to light is a new gap, even if the last one is still open. */
	retry->went_back = false;
}

void retry_expire(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;
	const uint64_t deadline = retry_deadline(retry);

	if (!deadline || qp->lane->now < deadline)
		return;
	if (retry_in_rnr_wait(retry))
		retry->rnr_until = 0;
	else if (retry->timeout_at && qp->lane->now >= retry->timeout_at)
		timeout_expired(qp);
	else
		probe_expired(qp);
}
