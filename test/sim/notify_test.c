/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion events, with the client acting between a CQE and the end of the worker's round. */
#include "sim/talk.h"

static char events[8]; /* 's' for the send CQ's, 'r' for the receive CQ's */

static void record(struct event_sink *sink __rte_unused, uint32_t handle,
		   uint32_t type __rte_unused)
{
	assert_true(strlen(events) + 1 < sizeof(events));
	events[strlen(events)] = (char)handle;
}

static int start(void **state)
{
	static struct event_sink channel = {record};

	talk_start(state);
	memset(events, 0, sizeof(events));
	talk.endpoint->sends.cq.channel = (struct event_target){&channel, 's'};
	talk.endpoint->receives.cq.channel = (struct event_target){&channel, 'r'};
	return 0;
}

static void arm(struct client_cq *cq, enum abi_arm how)
{
	cq->ring.shared->armed |= how;
}

static void receive(uint32_t psn)
{
	post_receive(psn, 0, 8);
	inject_send(psn, 8);
}

static void end_round_with(const char *expected)
{
	drain();
	assert_string_equal(events, expected);
	memset(events, 0, sizeof(events));
}

static void events_come_in_the_order_of_their_completions(void **state __rte_unused)
{
	arm(&talk.endpoint->sends, ABI_ARM_ANY);
	arm(&talk.endpoint->receives, ABI_ARM_ANY);
	post(1, IBV_WR_SEND, 8);
	end_round_with("");
	inject_ack(0, AETH_ACK_NO_CREDITS);
	receive(0);
	end_round_with("sr");
}

static void polling_a_completion_does_not_cancel_its_event(void **state __rte_unused)
{
	arm(&talk.endpoint->receives, ABI_ARM_ANY);
	receive(0);
	expect_received(0, IBV_WC_SUCCESS);
	end_round_with("r");
}

static void each_arming_gets_one_event(void **state __rte_unused)
{
	for (uint32_t psn = 0; psn < 4; psn += 2) {
		arm(&talk.endpoint->receives, ABI_ARM_ANY);
		receive(psn);
		receive(psn + 1);
	}
	arm(&talk.endpoint->receives, ABI_ARM_ANY);
	end_round_with("rr");
	receive(4);
	end_round_with("r");
}

static void a_late_arming_gets_an_event_only_for_what_is_unpolled(void **state __rte_unused)
{
	receive(0);
	expect_received(0, IBV_WC_SUCCESS);
	arm(&talk.endpoint->receives, ABI_ARM_ANY);
	end_round_with("");
	receive(1);
	end_round_with("r");

	receive(2);
	arm(&talk.endpoint->receives, ABI_ARM_SOLICITED);
	end_round_with("");
	receive(3);
	arm(&talk.endpoint->receives, ABI_ARM_ANY);
	end_round_with("r");
}

#define NOTIFY_TEST(name) cmocka_unit_test_setup_teardown(name, start, talk_stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		NOTIFY_TEST(events_come_in_the_order_of_their_completions),
		NOTIFY_TEST(polling_a_completion_does_not_cancel_its_event),
		NOTIFY_TEST(each_arming_gets_one_event),
		NOTIFY_TEST(a_late_arming_gets_an_event_only_for_what_is_unpolled),
	};

	return cmocka_run_group_tests(tests, sim_start, sim_stop);
}
