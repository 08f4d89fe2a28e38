/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways in which a connection ends. */
#include <errno.h>

#include "cm_world.h"

TEST(an_unanswered_disconnect_times_out)
{
	connect_both();
	w.to_lose[CM_DREQ] = 16;
	cm_disconnect(w.client.connection, w.now);
	expect(&w.client, CM_EVENT_DISCONNECTED, -ETIMEDOUT);
}

TEST(disconnects_may_cross)
{
	connect_both();
	cm_disconnect(w.client.connection, w.now);
	cm_disconnect(w.server.connection, w.now);
	expect(&w.client, CM_EVENT_DISCONNECTED, 0);
	expect(&w.server, CM_EVENT_DISCONNECTED, 0);
	assert_int_equal(w.sent[CM_DREP], 2);
	assert_int_equal(w.now, 0);
	expect(&w.client, CM_EVENT_TIMEWAIT_EXIT, 0);
}

TEST(a_disconnect_stands_in_for_a_lost_rtu)
{
	w.to_lose[CM_RTU] = 1;
	await_request(IBV_QPT_RC, CLIENT_QPN);
	accept_with(SERVER_QPN);
	expect(&w.client, CM_EVENT_REPLY, 0);
	cm_establish(w.client.connection);
	close_user(&w.client);
	expect(&w.server, CM_EVENT_ESTABLISHED, 0);
	expect(&w.server, CM_EVENT_DISCONNECTED, 0);
}

TEST(closing_tells_the_peer_at_every_stage)
{
	await_request(IBV_QPT_RC, CLIENT_QPN);
	close_user(&w.client);
	expect(&w.server, CM_EVENT_REJECTED, CM_REJ_TIMEOUT);
	close_user(&w.server);

	await_request(IBV_QPT_RC, CLIENT_QPN);
	close_user(&w.server);
	expect(&w.client, CM_EVENT_REJECTED, CM_REJ_CONSUMER);
	close_user(&w.client);

	await_request(IBV_QPT_RC, CLIENT_QPN);
	accept_with(SERVER_QPN);
	expect(&w.client, CM_EVENT_REPLY, 0);
	close_user(&w.client);
	expect(&w.server, CM_EVENT_REJECTED, CM_REJ_CONSUMER);
	close_user(&w.server);

	connect_both();
	w.to_lose[CM_DREQ] = 3;
	close_user(&w.server);
	expect(&w.client, CM_EVENT_DISCONNECTED, 0);
}

TEST(a_peer_that_restarted_ends_its_stale_connection)
{
	connect_both();
	close_user(&w.client);
	w.head = w.tail;
	cm_destroy(w.a.cm);
	start_host(&w.a, &w.b, 1);

	ask(IBV_QPT_RC, SERVICE, CLIENT_QPN);
	expect(&w.client, CM_EVENT_REJECTED, CM_REJ_STALE);
	expect(&w.server, CM_EVENT_DISCONNECTED, 0);
	close_user(&w.client);
	close_user(&w.server);
	connect_both();
}

TEST(a_late_request_in_timewait_makes_no_connection)
{
	await_request(IBV_QPT_RC, CLIENT_QPN);

	const struct cm_message req = w.last;

	finish_connecting(SERVER_QPN);
	close_user(&w.client);
	close_user(&w.server);
	deliver();
	inject(&w.b, &w.b.path, req);
	assert_int_equal(w.requests, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(an_unanswered_disconnect_times_out),
		CASE(disconnects_may_cross),
		CASE(a_disconnect_stands_in_for_a_lost_rtu),
		CASE(closing_tells_the_peer_at_every_stage),
		CASE(a_peer_that_restarted_ends_its_stale_connection),
		CASE(a_late_request_in_timewait_makes_no_connection),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
