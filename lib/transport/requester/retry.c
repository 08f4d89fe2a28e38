/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/requester/retry.h"

#include "transport/qp/error.h"
#include "transport/qp/failure.h"
#include "transport/requester/scoreboard.h"
#include "wire/aeth.h"

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL

#define RNR_RETRY_FOREVER 7
/* A receiver that is merely busy is seldom this late. */
#define RNR_STUCK_S 3

#define PROBE_UNMEASURED (2 * MILLISECOND)
#define PROBE_MIN (100 * MICROSECOND)
/* Needless timeouts wake a sleeping worker, so a QP that has lost nothing waits longer. */
#define PROBE_MIN_LOSSLESS (2 * MILLISECOND)
#define PROBE_MAX (1000 * MILLISECOND)
#define BACKOFF_MAX 12
#define PAGE_FAULT_PAUSE MILLISECOND
/* Silence for this long means a stalled peer rather than a lost packet. */
#define STALLED (50 * MILLISECOND)

/* About two round trips, or 0 if none has been measured. */
static uint64_t rto_estimate(const struct qp *qp)
{
	const struct cwnd *cwnd = &qp->share.peer->cwnd;

	return cwnd->srtt + RTE_MAX((uint64_t)cwnd->srtt, 4 * (uint64_t)cwnd->rttvar);
}

static uint64_t probe_interval(const struct qp *qp)
{
	const struct retry *retry = &qp->requester.retry;
	const uint64_t least = retry->lossy ? PROBE_MIN : PROBE_MIN_LOSSLESS;
	const uint64_t measured = rto_estimate(qp);
	const uint64_t base = measured ? RTE_MAX(measured, least) : PROBE_UNMEASURED;

	return RTE_MIN(base << retry->backoff, PROBE_MAX);
}

/* The timeout stretches with the round trip, so that a long queue spends no retry. */
static void start_timers(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;
	const uint64_t timeout = qp_ack_timeout(qp);

	retry->timeout_at =
		timeout ? qp->transport->now + RTE_MAX(timeout, 2 * rto_estimate(qp)) : 0;
	retry->probe_at = qp->transport->now + probe_interval(qp);
}

static void stop_timers(struct retry *retry)
{
	retry->timeout_at = 0;
	retry->probe_at = 0;
}

/* The oldest packet never waits for the window, and the timers start again when it is resent. */
static void go_back(struct qp *qp, uint32_t index)
{
	struct retry *retry = &qp->requester.retry;

	transport_count(qp->transport, COUNTER_rewinds);
	scoreboard_rewind(qp, index);
	if (index == qp->requester.replay.head)
		stop_timers(retry);
	retry->lossy = true;
	retry->probe_due = false;
	retry->probe_sent_at = 0;
}

/* Going back costs a window each time, so even stray loss calls for a smaller one. */
static void go_back_for_loss(struct qp *qp, uint32_t index)
{
	peer_lose(&qp->share, qp->share.in_flight, true,
		  replay_at(&qp->requester.replay, index)->sent_at);
	go_back(qp, index);
}

/* Fails the WQE and returns false if no retry is left. */
static bool spend_retry(struct qp *qp)
{
	if (qp->requester.retry.retries_spent++ < qp->attr.retry_cnt)
		return true;
	transport_count(qp->transport, COUNTER_retries_exceeded);
	qp_fail_send(qp, IBV_WC_RETRY_EXC_ERR);
	return false;
}

void retry_packet_sent(struct qp *qp)
{
	if (!qp->requester.retry.probe_at)
		start_timers(qp);
}

void retry_probe_sent(struct qp *qp, uint32_t end)
{
	struct retry *retry = &qp->requester.retry;

	retry->probe_due = false;
	retry->has_asked |= retry->nak_handled;
	retry->probe_sent_at = qp->transport->now;
	retry->probe_index = end;
	retry->probe_tail = qp->requester.replay.tail;
}

void retry_progress(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;
	struct peer_path *peer = qp->share.peer;

	peer->progress_at = qp->transport->now;
	peer->delivered_sent_at =
		RTE_MAX(peer->delivered_sent_at, qp->requester.scoreboard.latest.sent_at);
	retry->retries_spent = 0;
	retry->rnr_retries_spent = 0;
	if (unlikely(retry->probe_due) &&
	    index_before(retry->probe_index, qp->requester.scoreboard.executed))
		retry->probe_due = false;

	if (replay_count(&qp->requester.replay) && !retry_in_rnr_wait(retry))
		start_timers(qp);
	else
		stop_timers(retry);
}

/* True if the probe was acknowledged, but none of the later PSNs that were sent before it. */
static bool only_probe_arrived(const struct retry *retry, uint32_t end)
{
	return retry->probe_sent_at && !retry->probe_due && end == retry->probe_index &&
	       end != retry->probe_tail;
}

void retry_ack_arrived(struct qp *qp, uint32_t end)
{
	const struct requester *requester = &qp->requester;

	if (unlikely(only_probe_arrived(&requester->retry, end)) && !requester->retry.peer_sacks &&
	    end == requester->scoreboard.executed)
		go_back_for_loss(qp, end);
}

void retry_probe_acked(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;
	const struct cwnd *cwnd = &qp->share.peer->cwnd;

	/* An ACK that comes so soon is for an earlier probe. */
	if (qp->transport->now - retry->probe_sent_at < cwnd->min_rtt / 2 && cwnd->srtt)
		return;
	if (retry->probe_sent_at)
		scoreboard_passed(&qp->requester.scoreboard, retry->probe_tail,
				  retry->probe_sent_at);
	retry->probe_sent_at = 0;
}

void retry_gap_seen(struct qp *qp, uint32_t index)
{
	struct requester *requester = &qp->requester;
	struct retry *retry = &requester->retry;

	if ((retry->nak_handled && index == retry->nak_index) || retry_in_rnr_wait(retry))
		return;
	retry->nak_handled = true;
	retry->nak_index = index;
	retry->lossy = true;
	if (!spend_retry(qp))
		return;

	if (replay_at(&requester->replay, index)->state == REPLAY_RECEIVED) {
		/* The responder has dropped what it reported. */
		go_back(qp, index);
	} else if (retry->has_asked && !retry->peer_sacks) {
		go_back_for_loss(qp, index);
	} else if (!index_before(index, requester->scoreboard.latest.end)) {
		/* No SACK says what came after it. */
		transport_count(qp->transport, COUNTER_repairs);
		retry->probe_due = true;
		retry->probe_index = index;
		start_timers(qp);
	}
}

static void go_back_at(struct qp *qp, uint64_t time)
{
	struct retry *retry = &qp->requester.retry;

	go_back(qp, qp->requester.replay.head);
	replay_shed(&qp->requester.replay);
	/* The peer is alive, so earlier timeouts no longer count against it. */
	retry->retries_spent = 0;
	retry->nak_handled = false;
	retry->rnr_until = time;
}

/* Endless retries are not counted, so `rnr_retries_spent` says how far the watch has come. */
static void watch_endless_rnr(struct qp *qp)
{
	enum {
		UNWATCHED,
		WATCHED,
		REPORTED
	};
	struct retry *retry = &qp->requester.retry;
	const uint16_t now_ms = (uint16_t)(qp->transport->now / MILLISECOND);

	if (retry->rnr_retries_spent == UNWATCHED) {
		retry->rnr_retries_spent = WATCHED;
		retry->rnr_since_ms = now_ms;
	} else if (retry->rnr_retries_spent == WATCHED &&
		   (uint16_t)(now_ms - retry->rnr_since_ms) >= RNR_STUCK_S * 1000) {
		retry->rnr_retries_spent = REPORTED;
		stall_of_rnr(qp, RNR_STUCK_S);
	}
}

void retry_rnr_seen(struct qp *qp, uint8_t timer_code)
{
	struct retry *retry = &qp->requester.retry;
	const uint64_t until = qp->transport->now + aeth_rnr_delay_ns(timer_code);

	if (retry_in_rnr_wait(retry)) {
		retry->rnr_until = RTE_MAX(retry->rnr_until, until);
		return;
	}
	if (qp->attr.rnr_retry == RNR_RETRY_FOREVER) {
		watch_endless_rnr(qp);
	} else if (retry->rnr_retries_spent++ >= qp->attr.rnr_retry) {
		transport_count(qp->transport, COUNTER_rnr_retries_exceeded);
		qp_fail_send(qp, IBV_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	go_back_at(qp, until);
	qp->rnr_waits++;
}

void retry_page_fault(struct qp *qp)
{
	transport_count(qp->transport, COUNTER_rx_page_fault);
	go_back_at(qp, qp->transport->now + PAGE_FAULT_PAUSE);
}

static void timeout_expired(struct qp *qp)
{
	transport_count(qp->transport, COUNTER_timeouts);
	replay_shed(&qp->requester.replay);
	peer_stall(&qp->share, qp_ack_timeout(qp));
	if (spend_retry(qp))
		go_back(qp, qp->requester.replay.head);
}

static void probe_expired(struct qp *qp)
{
	struct replay *replay = &qp->requester.replay;
	struct retry *retry = &qp->requester.retry;
	const uint64_t silence = probe_interval(qp);

	/* A probing READ's response has no mark, so only the silence after it shows the loss. */
	if (only_probe_arrived(retry, replay->head) ||
	    replay_oldest(replay)->state == REPLAY_RECEIVED) {
		go_back_for_loss(qp, replay->head);
		return;
	}
	if (silence >= STALLED)
		replay_shed(replay);
	peer_stall(&qp->share, silence);
	if (retry->backoff < BACKOFF_MAX && ++retry->backoff == BACKOFF_MAX && !qp->attr.timeout)
		stall_of_silence(qp);
	retry->probe_at = qp->transport->now + probe_interval(qp);
	transport_count(qp->transport, COUNTER_probes);
	retry->probe_due = true;
	retry->probe_index = replay->head;
	/* A NAK for the probe counts as a new gap, even if the last one is still open. */
	retry->nak_handled = false;
}

/* True if our packet may just be queued: the peer acknowledges other QPs, but nothing newer. */
static bool is_queued(const struct qp *qp)
{
	const struct peer_path *peer = qp->share.peer;

	return !qp->share.stalled && qp->transport->now - peer->progress_at < probe_interval(qp) &&
	       peer->delivered_sent_at <= replay_oldest(&qp->requester.replay)->sent_at;
}

void retry_expire(struct qp *qp)
{
	struct retry *retry = &qp->requester.retry;
	const uint64_t deadline = retry_deadline(retry);

	if (!deadline || qp->transport->now < deadline)
		return;
	if (retry_in_rnr_wait(retry))
		retry->rnr_until = 0;
	else if (is_queued(qp))
		start_timers(qp);
	else if (retry->timeout_at && qp->transport->now >= retry->timeout_at)
		timeout_expired(qp);
	else
		probe_expired(qp);
}
