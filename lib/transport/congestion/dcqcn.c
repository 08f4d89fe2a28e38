/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN's sender (Zhu and others, SIGCOMM 2015). A CNP cuts the rate by alpha / 2. Alpha rises with
 * each CNP and decays without them. Between cuts the rate climbs half way to a target each period:
 * first to the rate before the cut, then beyond it in small steps, then in large ones.
 */
#include <rte_common.h>

#include "transport/congestion/rate.h"

#define MEGABIT 1000000ULL

#define ALPHA_ONE (1U << 20)
#define ALPHA_GAIN_SHIFT 5
#define ALPHA_PERIOD_NS 55000
#define INCREASE_PERIOD_NS 300000
#define RECOVERY_STAGES 5
#define ADDITIVE_STAGES 10
#define ADDITIVE_STEP (20 * MEGABIT)
#define HYPER_STEP (200 * MEGABIT)
#define RATE_MIN (100 * MEGABIT)
#define TARGET_LEAD 8
/* A QP that has been idle for this long starts again at the line rate. */
#define FORGET_NS 50000000

static void decay_alpha(struct dcqcn *dcqcn, uint64_t now)
{
	for (; dcqcn->alpha_at <= now; dcqcn->alpha_at += ALPHA_PERIOD_NS)
		dcqcn->alpha -= dcqcn->alpha >> ALPHA_GAIN_SHIFT;
}

static void increase(struct congestion *congestion, uint64_t line_rate)
{
	struct dcqcn *dcqcn = &congestion->dcqcn;
	const uint32_t stage = ++dcqcn->stage;

	if (stage > RECOVERY_STAGES + ADDITIVE_STAGES)
		dcqcn->target += HYPER_STEP;
	else if (stage > RECOVERY_STAGES)
		dcqcn->target += ADDITIVE_STEP;
	congestion->rate = (congestion->rate + dcqcn->target) / 2;
	if (congestion->rate >= line_rate)
		congestion->rate = 0;
}

static void catch_up(struct congestion *congestion, uint64_t now, uint64_t line_rate)
{
	struct dcqcn *dcqcn = &congestion->dcqcn;

	if (now > dcqcn->increase_at + FORGET_NS)
		congestion->rate = 0;
	for (; congestion->rate && dcqcn->increase_at <= now;
	     dcqcn->increase_at += INCREASE_PERIOD_NS)
		increase(congestion, line_rate);
	if (congestion->rate)
		decay_alpha(dcqcn, now);
}

static void notified(struct congestion *congestion, uint64_t now, uint64_t line_rate)
{
	struct dcqcn *dcqcn = &congestion->dcqcn;
	uint64_t cut;

	catch_up(congestion, now, line_rate);
	if (!congestion->rate) {
		congestion->rate = line_rate;
		dcqcn->target = line_rate;
		dcqcn->alpha = ALPHA_ONE;
	}
	cut = congestion->rate / 2 * dcqcn->alpha / ALPHA_ONE;
	/* Successive cuts stem from one long queue and overshoot, so the target lags. */
	dcqcn->target = dcqcn->stage ? congestion->rate
				     : RTE_MIN(dcqcn->target, TARGET_LEAD * congestion->rate);
	congestion->rate = RTE_MAX(congestion->rate - cut, RTE_MIN(RATE_MIN, line_rate / 256));
	dcqcn->alpha += (ALPHA_ONE - dcqcn->alpha) >> ALPHA_GAIN_SHIFT;
	dcqcn->alpha_at = now + ALPHA_PERIOD_NS;
	dcqcn->increase_at = now + INCREASE_PERIOD_NS;
	dcqcn->stage = 0;
}

const struct congestion_algorithm congestion_dcqcn = {"dcqcn", notified, catch_up};
