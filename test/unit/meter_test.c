/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/meter.h"
#include "support/unit.h"

#define MS 1000000ULL

/* 1000 bytes each millisecond, which is 8 Mbit/s. Returns the time at the end. */
static uint64_t send_for(struct meter *meter, uint64_t now, unsigned int ms)
{
	while (ms--) {
		now += MS;
		meter->bytes.sent += 1000;
		meter_tick(meter, now);
	}
	return now;
}

static void the_rate_follows_the_traffic_up_and_down(void **state)
{
	struct meter meter = {0};
	uint64_t now = 5000 * MS;

	(void)state;
	for (int burst = 0; burst < 2; burst++) {
		assert_int_equal(meter_rate(meter, now).sent, 0);
		now = send_for(&meter, now, 501);
		for (int i = 0; i < 20; i++, now = send_for(&meter, now, 77))
			assert_in_range(meter_rate(meter, now).sent, 7990000, 8010000);
		assert_int_equal(meter_rate(meter, now).received, 0);
		assert_in_range(meter_rate(meter, now + 300 * MS).sent, 1, 7000000);
		now += 1000 * MS;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_rate_follows_the_traffic_up_and_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
