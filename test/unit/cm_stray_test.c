/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages that no honest peer would send to a connection manager. */
#include <stdlib.h>

#include "cm_world.h"

/* A REQ as `a` would send it, which `a` itself has forgotten. */
static struct cm_message sample_req(void)
{
	w.to_lose[CM_REQ] = w.to_lose[CM_REJ] = 1;
	ask(IBV_QPT_RC, SERVICE, CLIENT_QPN);

	const struct cm_message req = w.last;

	close_user(&w.client);
	return req;
}

TEST(a_flood_is_held_to_the_backlog)
{
	struct cm_message req = sample_req();

	w.listener.backlog = 1;
	for (req.qpn = 1; req.qpn <= 10000; req.qpn++, req.sender_id++)
		inject(&w.b, &w.b.path, req);
	assert_int_equal(cm_connection_count(w.b.cm), 1);
	assert_int_equal(cm_counters(w.b.cm)->rx_backlog_full, 9999);
	assert_int_equal(cm_counters(w.b.cm)->tx_messages, 0);

	/* An honest request gets in when it is repeated after room was made. */
	ask(IBV_QPT_RC, SERVICE, CLIENT_QPN);
	deliver();
	close_user(&w.server);
	tick();
	finish_connecting(SERVER_QPN);
}

TEST(bad_messages_are_counted_by_reason)
{
	const struct cm_counters *counters = cm_counters(w.b.cm);
	const struct cm_message good = sample_req();
	const struct {
		size_t byte;
		uint8_t value;
		const uint64_t *counter;
	} cases[] = {
		{0, 2, &counters->rx_bad_version},	   {1, 3, &counters->rx_other_class},
		{2, 1, &counters->rx_bad_version},	   {3, 1, &counters->rx_unknown_kind},
		{17, 0x19, &counters->rx_unknown_kind},	   {17, CM_RTU, &counters->rx_unknown_id},
		{24 + 43, 4, &counters->rx_bad_transport}, {24 + 50, 0x00, &counters->rx_bad_mtu},
		{24 + 50, 0x60, &counters->rx_bad_mtu},	   {24 + 71, 9, &counters->rx_bad_gid},
		{24 + 87, 9, &counters->rx_bad_gid},
	};
	uint8_t mad[CM_MAD_LEN];

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		const uint64_t before = *cases[i].counter;

		cm_build(mad, &good);
		mad[cases[i].byte] = cases[i].value;
		cm_receive(w.b.cm, w.now, &w.b.path, mad, sizeof(mad));
		assert_int_equal(*cases[i].counter, before + 1);
	}
	cm_receive(w.b.cm, w.now, &w.b.path, mad, sizeof(mad) - 1);
	assert_int_equal(counters->rx_bad_length, 1);
	assert_int_equal(cm_connection_count(w.b.cm), 0);
}

TEST(only_the_peer_can_end_a_connection)
{
	struct cm_path stranger = w.b.path;

	connect_both();

	struct cm_message rej = w.last;

	rej.kind = CM_REJ;
	stranger.remote.dgid[15] = 99;
	inject(&w.b, &stranger, rej);
	rej.sender_id++;
	inject(&w.b, &w.b.path, rej);
	rej.sender_id = 0; /* as in a late refusal for want of a listener */
	inject(&w.b, &w.b.path, rej);
	assert_int_equal(cm_counters(w.b.cm)->rx_unknown_id, 3);
	assert_int_equal(w.server.count, 1);
}

static void act_at_random(struct user *user)
{
	const struct abi_cm_terms terms = {.qpn = SERVER_QPN, .reason = ABI_CM_REFUSED};
	const int choice = rand_r(&w.seed) % 12;

	if (!user->connection)
		return;
	if (choice < 3)
		cm_accept(user->connection, w.now, &terms);
	else if (choice < 6)
		cm_establish(user->connection);
	else if (choice == 6)
		cm_reject(user->connection, w.now, &terms);
	else if (choice == 7)
		cm_disconnect(user->connection, w.now);
	else if (choice == 8)
		close_user(user);
}

/* The last message comes again as any kind, to either end. tear_down() is the judge. */
static void any_message_in_any_state_leaves_nothing_behind(void **state)
{
	for (unsigned int seed = 1; seed <= 5000; seed++) {
		w.seed = seed;
		await_request(seed % 5 ? IBV_QPT_RC : IBV_QPT_UD, CLIENT_QPN);
		w.not_listening = true;
		for (int step = 0; step < 8; step++) {
			struct host *to = rand_r(&w.seed) % 2 ? &w.a : &w.b;

			act_at_random(rand_r(&w.seed) % 2 ? &w.client : &w.server);

			struct cm_message stray = w.last;

			deliver();
			stray.kind = CM_REQ + rand_r(&w.seed) % (CM_SIDR_REP - CM_REQ + 1);
			stray.qpn = rand_r(&w.seed) % 2 ? CLIENT_QPN : SERVER_QPN;
			inject(to, &to->path, stray);
			deliver();
		}
		tear_down(state);
		set_up(state);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_flood_is_held_to_the_backlog),
		CASE(bad_messages_are_counted_by_reason),
		CASE(only_the_peer_can_end_a_connection),
		CASE(any_message_in_any_state_leaves_nothing_behind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
