/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/linger.h"
#include "support/unit.h"

static struct lingering linger;
static uint64_t now;

static int start(void **state __rte_unused)
{
	linger = (struct lingering){0};
	return 0;
}

static void post(bool after_a_write)
{
	linger.replied = after_a_write;
	linger_note_post(&linger, now += WAIT_WAKEUP_NS);
}

/* Returns how many exchanges it took. */
static unsigned int exchange_until_it_lingers(void)
{
	unsigned int count = 0;

	do {
		post(true);
		count++;
	} while (!linger_goes_on(&linger, now));
	return count;
}

static void a_poll_lingers_in_a_dialogue_until_the_write_comes(void **state __rte_unused)
{
	assert_int_equal(exchange_until_it_lingers(), WAIT_DIALOGUE_REPLIES);
	assert_true(linger_goes_on(&linger, now + WAIT_POLL_NS - 1));
	linger.replied = true;
	assert_false(linger_goes_on(&linger, now));
}

static void a_second_post_ends_the_dialogue(void **state __rte_unused)
{
	exchange_until_it_lingers();
	post(false);
	assert_false(linger_goes_on(&linger, now));
}

/* As for a program whose peer replies only once the program has seen its completion. */
static void lingering_in_vain_becomes_rare(void **state __rte_unused)
{
	unsigned int exchanges = 0;

	for (int i = 0; i < 20; i++) {
		exchanges = exchange_until_it_lingers();
		assert_false(linger_goes_on(&linger, now += WAIT_POLL_NS));
	}
	assert_in_range(exchanges, WAIT_BACKOFF_MAX, 2 * WAIT_BACKOFF_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_poll_lingers_in_a_dialogue_until_the_write_comes, start),
		cmocka_unit_test_setup(a_second_post_ends_the_dialogue, start),
		cmocka_unit_test_setup(lingering_in_vain_becomes_rare, start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
