/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/wheel.h"
#include "sim/random.h"
#include "support/unit.h"

#define TICK (1ULL << WHEEL_TICK_SHIFT)
#define TIMERS 100

static struct wheel wheel;

/* As a worker uses it: sleep until the wheel's deadline, and set an early timer again. */
static void no_timer_is_late_or_lost(void **state)
{
	struct timer timers[TIMERS] = {0};
	uint64_t deadlines[TIMERS] = {0};
	uint64_t random = 1;
	uint64_t now = 123456789;
	unsigned int fired = 0;

	(void)state;
	wheel_init(&wheel);
	for (unsigned int round = 0; round < 20000 || wheel_deadline(&wheel); round++) {
		const uint32_t chosen = random_below(&random, TIMERS);
		struct timer *timer;

		while ((timer = wheel_pop(&wheel, now))) {
			if (deadlines[timer - timers] <= now) {
				deadlines[timer - timers] = 0;
				fired++;
			}
		}
		if (round < 20000)
			deadlines[chosen] =
				now + 1 + random_below(&random, 1U << random_below(&random, 30));
		for (unsigned int i = 0; i < TIMERS; i++) {
			if (deadlines[i]) {
				assert_true(now < deadlines[i] + TICK);
				wheel_set(&wheel, &timers[i], deadlines[i]);
			}
		}
		if (wheel_deadline(&wheel)) {
			assert_true(wheel_deadline(&wheel) > now);
			now = wheel_deadline(&wheel);
		}
	}
	for (unsigned int i = 0; i < TIMERS; i++)
		assert_int_equal(deadlines[i], 0);
	assert_true(fired > 1000);
}

static void a_cancelled_timer_does_not_fire(void **state)
{
	struct timer timer = {0};

	(void)state;
	wheel_init(&wheel);
	wheel_set(&wheel, &timer, 5 * TICK);
	timer_cancel(&timer);
	assert_null(wheel_pop(&wheel, 10 * TICK));
	assert_int_equal(wheel_deadline(&wheel), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_timer_is_late_or_lost),
		cmocka_unit_test(a_cancelled_timer_does_not_fire),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
