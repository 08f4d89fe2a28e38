/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP's payload bytes, and their rate over the last half second or more. It needs no timer:
 * serving the QP leaves marks, and a reading is measured from the last that is old enough.
 */
#pragma once

#include <rte_branch_prediction.h>
#include <stdbool.h>
#include <stdint.h>

#define METER_PERIOD_NS 500000000ULL

struct traffic {
	uint64_t sent;
	uint64_t received;
};

struct meter_mark {
	uint64_t at;
	struct traffic bytes;
};

struct meter {
	struct traffic bytes;
	struct meter_mark newer;
	struct meter_mark older;
};

/* Traffic after the first period would have left a mark, so the second period had none. */
static inline bool meter_is_idle(const struct meter *meter, uint64_t now)
{
	return now - meter->newer.at >= 2 * METER_PERIOD_NS;
}

static inline void meter_tick(struct meter *meter, uint64_t now)
{
	if (likely(now - meter->newer.at < METER_PERIOD_NS))
		return;
	meter->older = meter_is_idle(meter, now)
			       ? (struct meter_mark){now - METER_PERIOD_NS, meter->bytes}
			       : meter->newer;
	meter->newer = (struct meter_mark){now, meter->bytes};
}

/* In bits a second. */
static inline struct traffic meter_rate(struct meter meter, uint64_t now)
{
	double scale;

	meter_tick(&meter, now);
	scale = 8e9 / (double)(now - meter.older.at);
	return (struct traffic){
		(uint64_t)((double)(meter.bytes.sent - meter.older.bytes.sent) * scale),
		(uint64_t)((double)(meter.bytes.received - meter.older.bytes.received) * scale),
	};
}
