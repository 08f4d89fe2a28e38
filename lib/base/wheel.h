/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A timer wheel for deadlines that mostly move later or go away. A timer never fires late by more
 * than a tick, but it may fire early: its owner looks at the real deadline and sets it again. So a
 * deadline that moves later costs nothing, and one beyond the horizon needs no second wheel.
 */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#define WHEEL_TICK_SHIFT 14 /* 16 microseconds */
#define WHEEL_SLOTS 4096

struct timer {
	LIST_ENTRY(timer) link;
	uint64_t tick; /* 0 while it is not set */
};

struct wheel {
	uint64_t base;	   /* every timer is within WHEEL_SLOTS ticks after this one */
	uint64_t earliest; /* no timer is before this tick */
	uint64_t occupied[WHEEL_SLOTS / 64];
	LIST_HEAD(, timer) slots[WHEEL_SLOTS];
};

void wheel_init(struct wheel *wheel);

/* Makes the timer fire by the deadline. Call it only after wheel_pop() has returned NULL. */
void wheel_set(struct wheel *wheel, struct timer *timer, uint64_t deadline);

void timer_cancel(struct timer *timer);

/* Takes out a timer that has fired, or returns NULL. */
struct timer *wheel_pop(struct wheel *wheel, uint64_t now);

/* When wheel_pop() may next return one, or 0 for never. */
static inline uint64_t wheel_deadline(const struct wheel *wheel)
{
	return wheel->earliest == UINT64_MAX ? 0 : wheel->earliest << WHEEL_TICK_SHIFT;
}
