/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/cwnd.h"

#include <rte_common.h>

/* Our bytes in the bottleneck's queue: a fair share of a small one, and a train or more. */
#define BACKLOG_TARGET (80U << 10)
/* Hosts that batch and sleep add this much delay with no queue in the network. */
#define DELAY_NOISE_NS 500000U
#define RTT_MAX_NS 1000000000U
#define MIN_RTT_LIFETIME_NS 2000000000U
#define DRAIN_ROUNDS 2
#define PACED_RTT_NS 2000000U

#define STEP_AFTER_LOSS 1024U
#define STEP_AFTER_DELAY (BACKLOG_TARGET / 8)
/* After this many rounds of growth, each further one adds a quarter. */
#define ROUNDS_MAX 128U

/* Losing more than one byte in so many is never stray. The rate is taken over at least a span. */
#define HEAVY_LOSS 8
#define LOSS_SPAN_MIN (512U << 10)

void cwnd_init(struct cwnd *cwnd, uint32_t size, uint64_t now)
{
	*cwnd = (struct cwnd){
		.size = size,
		.min_rtt = RTT_MAX_NS,
		.round_rtt = RTT_MAX_NS,
		.slow_start = true,
		.round_began_at = now,
		.min_rtt_seen_at = now,
	};
}

static uint32_t noise(const struct cwnd *cwnd)
{
	return RTE_MAX(DELAY_NOISE_NS, cwnd->min_rtt / 32);
}

static bool sees_queue(const struct cwnd *cwnd)
{
	return cwnd->last_rtt > cwnd->min_rtt + noise(cwnd);
}

/* By Little's law, the part of the window that a delay holds. */
static uint32_t bytes_in(const struct cwnd *cwnd, uint32_t delay)
{
	return (uint32_t)((uint64_t)cwnd->size * delay / cwnd->last_rtt);
}

static uint32_t backlog(const struct cwnd *cwnd)
{
	return sees_queue(cwnd) ? bytes_in(cwnd, cwnd->last_rtt - cwnd->min_rtt) : 0;
}

static void decrease(struct cwnd *cwnd, uint32_t bytes, uint32_t step)
{
	cwnd->size -= RTE_MIN(bytes, cwnd->size - CWND_MIN);
	cwnd->step = step;
	cwnd->rounds = 0;
	cwnd->slow_start = false;
}

/* Growth is slow just after a decrease, and then ever faster, in case the path has changed. */
static void increase(struct cwnd *cwnd, uint32_t most)
{
	const uint64_t rounds = cwnd->rounds;
	const uint32_t share =
		(uint32_t)(cwnd->size / 4 * rounds * rounds / ROUNDS_MAX / ROUNDS_MAX);
	const uint32_t wanted = cwnd->slow_start ? cwnd->size : cwnd->step + share;

	cwnd->size += RTE_MIN(wanted, most);
	cwnd->size = RTE_MIN(cwnd->size, CWND_MAX);
	cwnd->rounds += cwnd->rounds < ROUNDS_MAX;
}

/* A change shows only in the round after next, so each round goes half of the way. */
static void adjust(struct cwnd *cwnd)
{
	const uint32_t queued = backlog(cwnd);
	const uint32_t target = RTE_MAX(BACKLOG_TARGET, bytes_in(cwnd, noise(cwnd)));

	if (queued > target)
		decrease(cwnd, (queued - target) / 2,
			 cwnd->slow_start || cwnd->cut_at < cwnd->min_rtt_seen_at ? STEP_AFTER_DELAY
										  : cwnd->step);
	else if (cwnd->limited)
		increase(cwnd, queued ? (target - queued) / 2 : CWND_MAX);
}

/* A delay that lasts may be a longer route. Taking our own bytes out of the queue will tell. */
static void start_drain(struct cwnd *cwnd)
{
	const uint32_t queued = backlog(cwnd);

	cwnd->undrained = cwnd->size;
	cwnd->size -= RTE_MIN(queued + queued / 2, cwnd->size - CWND_MIN);
	cwnd->drain_rounds = DRAIN_ROUNDS;
}

static void end_drain(struct cwnd *cwnd, uint64_t now)
{
	cwnd->size = cwnd->undrained;
	cwnd->min_rtt = cwnd->last_rtt;
	cwnd->min_rtt_seen_at = now;
}

static void end_round(struct cwnd *cwnd, uint64_t now)
{
	cwnd->last_rtt = cwnd->round_rtt;
	if (!sees_queue(cwnd))
		cwnd->min_rtt_seen_at = now;

	if (cwnd->drain_rounds) {
		if (--cwnd->drain_rounds == 0)
			end_drain(cwnd, now);
	} else if (now - cwnd->min_rtt_seen_at > MIN_RTT_LIFETIME_NS) {
		start_drain(cwnd);
	} else {
		adjust(cwnd);
	}

	if (cwnd->sent > 2 * (uint64_t)RTE_MAX(cwnd->size, LOSS_SPAN_MIN)) {
		cwnd->sent /= 2;
		cwnd->lost /= 2;
	}
	cwnd->round_rtt = RTT_MAX_NS;
	cwnd->round_began_at = now;
	cwnd->limited = false;
}

/* The estimator is that of RFC 6298. */
void cwnd_measure(struct cwnd *cwnd, uint64_t sent_at, uint64_t now)
{
	const uint32_t rtt = (uint32_t)RTE_MIN(now - sent_at + 1, RTT_MAX_NS);
	const uint32_t srtt = cwnd->srtt ? cwnd->srtt : rtt;
	const uint32_t error = rtt > srtt ? rtt - srtt : srtt - rtt;

	cwnd->srtt = srtt - srtt / 8 + rtt / 8;
	cwnd->rttvar += error / 4 - cwnd->rttvar / 4;
	cwnd->min_rtt = RTE_MIN(cwnd->min_rtt, rtt);
	cwnd->round_rtt = RTE_MIN(cwnd->round_rtt, rtt);
	if (sent_at >= cwnd->round_began_at)
		end_round(cwnd, now);
}

/* Scattered loss takes only from the backlog, and so never leaves the link idle. */
bool cwnd_lose(struct cwnd *cwnd, uint32_t bytes, bool overflow, uint64_t sent_at, uint64_t now)
{
	uint32_t cut = cwnd->slow_start ? cwnd->size / 2 : cwnd->size / 10 * 3;

	if (sent_at <= cwnd->cut_at || cwnd->drain_rounds)
		return false;
	cwnd->lost += bytes;
	if (!overflow && cwnd->lost * HEAVY_LOSS <= RTE_MAX(cwnd->sent, LOSS_SPAN_MIN))
		cut = RTE_MIN(cut, backlog(cwnd) / 4);
	else
		cwnd->lost = 0;
	if (!cut)
		return false;
	decrease(cwnd, cut, STEP_AFTER_LOSS);
	cwnd->cut_at = now;
	return true;
}

/* Faster than a window each round trip, or the window would never be used up and grow. */
uint64_t cwnd_pacing_ns(const struct cwnd *cwnd, uint32_t bytes)
{
	if (cwnd->min_rtt < PACED_RTT_NS)
		return 0;
	return (uint64_t)bytes * cwnd->srtt /
	       (cwnd->size + cwnd->size / (cwnd->slow_start ? 2 : 8));
}
