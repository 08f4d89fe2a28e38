/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/wheel.h"

#include <rte_common.h>

void wheel_init(struct wheel *wheel)
{
	*wheel = (struct wheel){.earliest = UINT64_MAX};
}

void timer_cancel(struct timer *timer)
{
	if (timer->tick)
		LIST_REMOVE(timer, link);
	timer->tick = 0;
}

void wheel_set(struct wheel *wheel, struct timer *timer, uint64_t deadline)
{
	const uint64_t wanted = (deadline + (1U << WHEEL_TICK_SHIFT) - 1) >> WHEEL_TICK_SHIFT;
	const uint64_t soonest = RTE_MAX(wanted, wheel->base + 1);
	const uint64_t tick = RTE_MIN(soonest, wheel->base + WHEEL_SLOTS - 1);
	const uint32_t slot = tick % WHEEL_SLOTS;

	if (timer->tick && timer->tick <= tick)
		return;
	timer_cancel(timer);
	timer->tick = tick;
	LIST_INSERT_HEAD(&wheel->slots[slot], timer, link);
	wheel->occupied[slot / 64] |= 1ULL << slot % 64;
	wheel->earliest = RTE_MIN(wheel->earliest, tick);
}

static uint64_t next_occupied(const struct wheel *wheel, uint64_t from)
{
	for (uint64_t tick = from; tick < from + WHEEL_SLOTS; tick += 64 - tick % 64) {
		const uint64_t bits = wheel->occupied[tick % WHEEL_SLOTS / 64] >> tick % 64;

		if (bits)
			return tick + (uint64_t)__builtin_ctzll(bits);
	}
	return UINT64_MAX;
}

struct timer *wheel_pop(struct wheel *wheel, uint64_t now)
{
	const uint64_t now_tick = now >> WHEEL_TICK_SHIFT;

	while (wheel->earliest <= now_tick) {
		const uint32_t slot = wheel->earliest % WHEEL_SLOTS;
		struct timer *timer = LIST_FIRST(&wheel->slots[slot]);

		if (timer) {
			timer_cancel(timer);
			return timer;
		}
		wheel->occupied[slot / 64] &= ~(1ULL << slot % 64);
		wheel->earliest = next_occupied(wheel, wheel->earliest);
	}
	wheel->base = now_tick;
	return NULL;
}
