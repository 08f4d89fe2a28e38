/* SPDX-License-Identifier: BSD-3-Clause */
/* Connection managers whose messages are lost, repeated or never answered. */
#include <errno.h>

#include "cm_world.h"

static void converse(void)
{
	connect_both();
	cm_disconnect(w.client.connection, w.now);
	expect(&w.server, CM_EVENT_DISCONNECTED, 0);
	cm_disconnect(w.server.connection, w.now);
	expect(&w.client, CM_EVENT_DISCONNECTED, 0);
	expect(&w.client, CM_EVENT_TIMEWAIT_EXIT, 0);
	expect(&w.server, CM_EVENT_TIMEWAIT_EXIT, 0);
	assert_int_equal(w.requests, 1);
	assert_int_equal(w.client.count + w.server.count, 6);
}

static void each_message_may_be_lost(void **state)
{
	static const enum cm_kind kinds[] = {CM_REQ, CM_REP, CM_RTU, CM_DREQ, CM_DREP};

	for (unsigned int i = 0; i < 2 * COUNT_OF(kinds); i++) {
		const unsigned int losses = i % 2 ? 15 : 1;

		w.to_lose[kinds[i / 2]] = losses;
		converse();
		assert_true(w.sent[kinds[i / 2]] > losses);
		assert_true(losses > 1 || w.now < SECOND);
		tear_down(state);
		set_up(state);
	}
}

TEST(duplicates_reach_no_program)
{
	w.doubles = true;
	converse();
	assert_true(cm_counters(w.b.cm)->rx_duplicate >= 3);
}

TEST(a_slow_listener_asks_for_time_even_if_an_mra_is_lost)
{
	w.to_lose[CM_MRA] = 1;
	await_request(IBV_QPT_RC, CLIENT_QPN);
	while (w.now < 200 * SECOND)
		tick();
	finish_connecting(SERVER_QPN);
	assert_int_equal(w.requests, 1);
}

TEST(a_listener_that_never_answers_is_given_up)
{
	await_request(IBV_QPT_RC, CLIENT_QPN);
	expect(&w.client, CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	expect(&w.server, CM_EVENT_REJECTED, CM_REJ_TIMEOUT);
}

TEST(a_silent_peer_is_unreachable_within_a_minute)
{
	w.to_lose[CM_REQ] = 100;
	ask(IBV_QPT_RC, SERVICE, CLIENT_QPN);
	expect(&w.client, CM_EVENT_UNREACHABLE, -ETIMEDOUT);
	assert_int_equal(w.sent[CM_REQ], 16);
	assert_in_range(w.now, 50 * SECOND, 60 * SECOND);
}

TEST(a_lost_refusal_is_repeated)
{
	const struct abi_cm_terms why = {
		.reason = ABI_CM_REFUSED, .private_len = 2, .private_data = "no"};

	w.to_lose[CM_REJ] = 1;
	await_request(IBV_QPT_RC, CLIENT_QPN);
	assert_int_equal(cm_reject(w.server.connection, w.now, &why), 0);
	close_user(&w.server);
	assert_string_equal(
		(const char *)expect(&w.client, CM_EVENT_REJECTED, 28)->terms.private_data, "no");
	assert_int_equal(w.requests, 1);
}

TEST(a_datagram_service_resolves_though_each_message_is_lost)
{
	w.to_lose[CM_SIDR_REQ] = w.to_lose[CM_SIDR_REP] = 1;
	await_request(IBV_QPT_UD, 0);
	accept_with(SERVER_QPN);
	close_user(&w.server);

	const struct cm_event *event = expect(&w.client, CM_EVENT_RESOLVED, CM_SIDR_OK);

	assert_int_equal(event->terms.qpn, SERVER_QPN);
	assert_int_equal(event->terms.qkey, 77);
	assert_int_equal(w.requests, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(each_message_may_be_lost),
		CASE(duplicates_reach_no_program),
		CASE(a_slow_listener_asks_for_time_even_if_an_mra_is_lost),
		CASE(a_listener_that_never_answers_is_given_up),
		CASE(a_silent_peer_is_unreachable_within_a_minute),
		CASE(a_lost_refusal_is_repeated),
		CASE(a_datagram_service_resolves_though_each_message_is_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
