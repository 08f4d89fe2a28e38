/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/congestion/cwnd.h"

#include <rte_common.h>

/* The bytes that we aim to have queued at the bottleneck: a fair share of a small buffer. */
#define BACKLOG_TARGET (96U << 10)
/* A fast link gets up to this many queued bytes, to stay busy while a host pauses for PAUSE_NS. */
#define BACKLOG_FOR_PAUSE_MAX (128U << 10)
#define PAUSE_NS 1000000U
/* Hosts that batch and sleep add this much delay with no queue in the network. */
#define DELAY_NOISE_NS 250000U
/* A delay that lasts this long is a queue, and not a host that is waiting for a processor. */
#define STANDING_NS 20000000U
#define STANDING_ROUNDS 3
#define RTT_MAX_NS 1000000000U
#define MIN_RTT_LIFETIME_NS 2000000000U
#define DRAIN_ROUNDS 2
#define LONG_RTT_NS 2000000U

/* The least that a round adds. It is large while delay, and not loss, limits the window. */
#define STEP_WITHOUT_LOSS (BACKLOG_TARGET / 8)
#define STEP_IN_QUEUE 3072U
#define STEP_BLIND 1024U
/* The window is at most GAIN times `carried`, which loses 1 / DECAY in each round. */
#define CARRIED_GAIN 2
#define CARRIED_DECAY 32
/* After this many rounds of growth, each further one adds a quarter. Long ones count twice. */
#define ROUNDS_MAX 128U

/* Losing over 1 / HEAVY_LOSS of the bytes, taken over at least LOSS_SPAN_MIN, is congestion. */
#define HEAVY_LOSS 8
#define LOSS_SPAN_MIN (512U << 10)
/* On a long path, an overflow is minor if it loses less than 1 / this of the window. */
#define MINOR_OVERFLOW 4

void cwnd_init(struct cwnd *cwnd, uint32_t size, uint64_t now)
{
	*cwnd = (struct cwnd){
		.size = size,
		.min_rtt = RTT_MAX_NS,
		.round_rtt = RTT_MAX_NS,
		.step = STEP_WITHOUT_LOSS,
		.slow_start = true,
		.round_began_at = now,
		.min_rtt_seen_at = now,
	};
}

static bool is_long(const struct cwnd *cwnd)
{
	return cwnd->srtt && cwnd->min_rtt >= LONG_RTT_NS;
}

static uint32_t noise(const struct cwnd *cwnd)
{
	return RTE_MAX(DELAY_NOISE_NS, cwnd->min_rtt / 32);
}

static bool sees_queue(const struct cwnd *cwnd)
{
	return cwnd->last_rtt > cwnd->min_rtt + noise(cwnd);
}

/* By Little's law, the part of the window that is queued if a round trip takes this long. */
static uint32_t backlog(const struct cwnd *cwnd, uint32_t rtt)
{
	return (uint32_t)((uint64_t)cwnd->size * (rtt - cwnd->min_rtt) / rtt);
}

static uint32_t backlog_target(const struct cwnd *cwnd, uint32_t rtt)
{
	const uint64_t in_noise = (uint64_t)cwnd->size * noise(cwnd) / rtt;
	const uint64_t in_pause = (uint64_t)cwnd->size * PAUSE_NS / rtt;
	const uint32_t for_pause = (uint32_t)RTE_MIN(in_pause, BACKLOG_FOR_PAUSE_MAX);
	const uint32_t least = RTE_MAX(for_pause, BACKLOG_TARGET);

	return RTE_MAX((uint32_t)RTE_MIN(in_noise, CWND_MAX), least);
}

static void decrease(struct cwnd *cwnd, uint32_t bytes)
{
	cwnd->size -= RTE_MIN(bytes, cwnd->size - CWND_MIN);
	cwnd->rounds = 0;
	cwnd->slow_start = false;
}

/* Growth is slow just after a decrease, and then ever faster, in case the path has changed. */
static uint32_t growth(const struct cwnd *cwnd)
{
	const uint64_t size = cwnd->size;
	const uint64_t rounds = cwnd->rounds;
	const uint64_t proven = (uint64_t)CARRIED_GAIN * cwnd->carried;

	if (size > proven + CWND_INITIAL)
		return 0;
	if (cwnd->slow_start && proven > size + cwnd->step)
		return (uint32_t)RTE_MIN(size, proven - size);
	return cwnd->step +
	       (uint32_t)(size / 256 + size / 4 * rounds * rounds / ROUNDS_MAX / ROUNDS_MAX);
}

/* A change shows only in the round after next, so each round goes half of the way. */
static void increase(struct cwnd *cwnd)
{
	const uint32_t queued = backlog(cwnd, cwnd->last_rtt);
	const uint32_t target = backlog_target(cwnd, cwnd->last_rtt);
	uint32_t bytes = growth(cwnd);

	if (sees_queue(cwnd)) {
		if (queued >= target)
			return;
		bytes = RTE_MIN(bytes, (target - queued) / 2);
	}
	cwnd->size = RTE_MIN(cwnd->size + bytes, CWND_MAX);
	cwnd->rounds = RTE_MIN(cwnd->rounds + (is_long(cwnd) ? 2 : 1), ROUNDS_MAX);
}

static void watch_queue(struct cwnd *cwnd, uint64_t now)
{
	if (!sees_queue(cwnd)) {
		cwnd->min_rtt_seen_at = now;
		cwnd->queued_rounds = 0;
	} else if (cwnd->queued_rounds++ == 0) {
		cwnd->queued_since = now;
		cwnd->standing_rtt = cwnd->last_rtt;
	} else {
		cwnd->standing_rtt = RTE_MIN(cwnd->standing_rtt, cwnd->last_rtt);
	}
}

static void trim_backlog(struct cwnd *cwnd)
{
	const uint32_t queued = backlog(cwnd, cwnd->standing_rtt);
	const uint32_t target = backlog_target(cwnd, cwnd->standing_rtt);

	if (queued > target) {
		decrease(cwnd, (queued - target) / 2);
		cwnd->step = STEP_WITHOUT_LOSS;
	}
	cwnd->queued_rounds = 0;
}

/* A delay that lasts may be a longer route. Taking our own bytes out of the queue will tell. */
static void start_drain(struct cwnd *cwnd)
{
	const uint32_t queued = backlog(cwnd, cwnd->last_rtt);

	cwnd->undrained = cwnd->size;
	cwnd->size -= RTE_MIN(queued + queued / 2, cwnd->size - CWND_MIN);
	cwnd->drain_rounds = DRAIN_ROUNDS;
}

static void end_drain(struct cwnd *cwnd, uint64_t now)
{
	cwnd->size = cwnd->undrained;
	cwnd->min_rtt = cwnd->last_rtt;
	cwnd->queued_rounds = 0;
	cwnd->min_rtt_seen_at = now;
}

static void end_round(struct cwnd *cwnd, uint64_t now)
{
	cwnd->last_rtt = cwnd->round_rtt;
	watch_queue(cwnd, now);
	if (cwnd->drain_rounds) {
		if (--cwnd->drain_rounds == 0)
			end_drain(cwnd, now);
	} else if (now - cwnd->min_rtt_seen_at > MIN_RTT_LIFETIME_NS) {
		start_drain(cwnd);
	} else if (cwnd->queued_rounds >= STANDING_ROUNDS &&
		   now - cwnd->queued_since >= STANDING_NS) {
		trim_backlog(cwnd);
	} else if (cwnd->limited) {
		increase(cwnd);
	}

	if (cwnd->sent > 2 * (uint64_t)RTE_MAX(cwnd->size, LOSS_SPAN_MIN)) {
		cwnd->sent /= 2;
		cwnd->lost /= 2;
	}
	cwnd->round_rtt = RTT_MAX_NS;
	cwnd->round_began_at = now;
	if (cwnd->cut_at < cwnd->round_began_at)
		cwnd->cut_for = 0;
	cwnd->carried -= cwnd->carried / CARRIED_DECAY;
	cwnd->overflowed = 0;
	cwnd->limited = false;
}

/* On a long path, a part of a round trip shows the rate before a whole one has been filled. */
static void measure_rate(struct cwnd *cwnd, uint64_t now)
{
	const uint64_t interval = now - cwnd->rate_mark_at;
	uint64_t carried;

	if (interval < cwnd->min_rtt / 8)
		return;
	carried = (uint64_t)(cwnd->delivered - cwnd->rate_mark) * cwnd->min_rtt / interval;
	cwnd->carried = RTE_MAX(cwnd->carried, (uint32_t)RTE_MIN(carried, cwnd->size));
	cwnd->rate_mark = cwnd->delivered;
	cwnd->rate_mark_at = now;
}

/* The estimator is that of RFC 6298. */
void cwnd_measure(struct cwnd *cwnd, uint64_t sent_at, uint32_t delivered, uint64_t now)
{
	const uint32_t rtt = (uint32_t)RTE_MIN(now - sent_at + 1, RTT_MAX_NS);
	const uint32_t srtt = cwnd->srtt ? cwnd->srtt : rtt;
	const uint32_t error = rtt > srtt ? rtt - srtt : srtt - rtt;

	cwnd->srtt = srtt - srtt / 8 + rtt / 8;
	cwnd->rttvar += error / 4 - cwnd->rttvar / 4;
	cwnd->min_rtt = RTE_MIN(cwnd->min_rtt, rtt);
	cwnd->round_rtt = RTE_MIN(cwnd->round_rtt, rtt);
	cwnd->carried = RTE_MAX(cwnd->carried, cwnd->delivered - delivered);
	if (is_long(cwnd))
		measure_rate(cwnd, now);
	if (sent_at >= cwnd->round_began_at)
		end_round(cwnd, now);
}

/*
 * As in H-TCP, a path that is mostly queue keeps 70% and one that is mostly wire 85%. That is of
 * what it has carried, where the window has run ahead of that.
 */
static uint32_t cut_for_overflow(const struct cwnd *cwnd)
{
	const uint64_t wire = 100 * (uint64_t)cwnd->min_rtt / (cwnd->srtt + 1);
	const uint64_t percent = RTE_MIN(RTE_MAX(wire, UINT64_C(70)), UINT64_C(85));
	const uint32_t slack = cwnd->slow_start ? 0 : cwnd->carried / 2;
	const uint32_t carried = RTE_MAX(cwnd->carried + slack, cwnd->size / 4);
	const uint32_t full = RTE_MIN(carried, cwnd->size);

	return cwnd->size - (uint32_t)(full * percent / 100);
}

/* A burst that a stalled host has let go at once says little about a window many times its size. */
static bool absorbs_overflow(struct cwnd *cwnd, uint32_t bytes)
{
	cwnd->overflowed += bytes;
	if (cwnd->slow_start || cwnd->overflowed >= cwnd->size / MINOR_OVERFLOW)
		return false;
	cwnd->size -= RTE_MIN(bytes / 2, cwnd->size - CWND_MIN);
	cwnd->rounds /= 2;
	return true;
}

/*
 * Behind a standing queue, loss takes only from the backlog, and so never leaves the link idle.
 * With no such queue, loss that is neither heavy nor an overflow is stray, and takes nothing.
 */
bool cwnd_lose(struct cwnd *cwnd, uint32_t bytes, bool overflow, uint64_t sent_at, uint64_t now)
{
	const bool queued = sees_queue(cwnd) && now - cwnd->min_rtt_seen_at >= STANDING_NS;
	uint32_t cut = queued ? backlog(cwnd, cwnd->last_rtt) / 6 : 0;

	if (sent_at <= cwnd->cut_at || cwnd->drain_rounds)
		return false;
	if (overflow && is_long(cwnd) && absorbs_overflow(cwnd, bytes))
		return true;
	cwnd->lost += bytes;
	/* A window that is no more than our share of the queue did not fill it. */
	if ((overflow && (!queued || cwnd->size > BACKLOG_TARGET)) ||
	    cwnd->lost * HEAVY_LOSS > RTE_MAX(cwnd->sent, LOSS_SPAN_MIN)) {
		cut = cut_for_overflow(cwnd);
		cwnd->lost = 0;
	}
	if (!cut)
		return false;
	cwnd->uncut = cwnd->size;
	cwnd->cut_for = bytes;
	cwnd->cut_slow_start = cwnd->slow_start;
	decrease(cwnd, cut);
	cwnd->step = queued ? STEP_IN_QUEUE : STEP_BLIND;
	cwnd->cut_at = now;
	return true;
}

void cwnd_unlose(struct cwnd *cwnd, uint32_t bytes)
{
	if (!cwnd->cut_for)
		return;
	cwnd->cut_for -= RTE_MIN(cwnd->cut_for, bytes + bytes / 2);
	if (!cwnd->cut_for) {
		cwnd->size = RTE_MAX(cwnd->size, cwnd->uncut);
		cwnd->slow_start = cwnd->cut_slow_start;
	}
}

/* Faster than a window each round trip, or the window would never be used up and grow. */
uint64_t cwnd_pacing_ns(const struct cwnd *cwnd, uint32_t bytes)
{
	if (!is_long(cwnd))
		return 0;
	return (uint64_t)bytes * cwnd->srtt /
	       (cwnd->size + cwnd->size / (cwnd->slow_start ? 2 : 16));
}
