/* SPDX-License-Identifier: BSD-3-Clause */
/* <uroce/am.h> when all goes well. */
#include "rig.h"

#define CREDITS 8

static uint8_t source[UROCE_AM_EAGER_MAX], destination[UROCE_AM_EAGER_MAX];

static void test_eager_has_the_payload_in_the_callback_apart_from_the_header(void **state)
{
	/* Around the inline limit, one frame and two. */
	static const size_t lengths[] = {0,	1,     400,   401, 12240,
					 12241, 24512, 24513, MIB, UROCE_AM_EAGER_MAX};

	(void)state;
	for (unsigned int i = 0; i < 2 * COUNT_OF(lengths); i++) {
		struct end *from = i % 2 ? &server : &client, *to = i % 2 ? &client : &server;
		struct outcome sent = {0};

		OK(send_to(from->peer, UROCE_AM_EAGER, source, lengths[i / 2], i + 1, &sent));
		expect(&sent, 0);
		UNTIL(to->seed == i + 1);
		assert_int_equal(to->length, lengths[i / 2]);
		assert_int_equal(to->eager_messages, i / 2 + 1);
	}
}

static void read_at_once(void *context, const struct uroce_am_message *message)
{
	assert_null(message->payload);
	assert_int_equal(message->header_size, 32);
	assert_int_equal(message->length, 1048576);
	assert_true(holds(destination, MIB, 99));
	OK(uroce_am_receive(message->offer, destination, MIB, NULL, note, context));
}

static void test_rendezvous_reads_into_the_buffer_chosen_in_the_callback(void **state)
{
	(void)state;
	for (unsigned int i = 0; i < 2; i++) {
		struct end *from = i ? &server : &client, *to = i ? &client : &server;
		struct outcome sent = {0}, received = {0};

		fill(destination, MIB + 8, 99);
		OK(uroce_am_set_handler(to->am, ID, read_at_once, &received));
		OK(send_to(from->peer, UROCE_AM_RENDEZVOUS, source, MIB, i + 1, &sent));
		expect(&received, 0);
		assert_true(holds(destination, MIB, i + 1));
		assert_true(holds(destination + MIB, 8, 99 + MIB));
		expect(&sent, 0);
	}
}

static void test_offers_are_read_later_in_any_order_or_declined(void **state)
{
	struct uroce *device = uroce_am_device(server.am);
	uint8_t *mapped = uroce_alloc(device, MIB);
	struct outcome sent[4] = {0}, received[3] = {0};
	struct uroce_region *region;

	(void)state;
	OK(uroce_register(device, mapped, MIB, UROCE_LOCAL_WRITE, &region));
	for (unsigned int i = 0; i < 4; i++)
		OK(send_to(client.peer, UROCE_AM_RENDEZVOUS, source + i * MIB, i == 2 ? 0 : MIB,
			   i + 1, &sent[i]));
	UNTIL(server.offer_count == 4);
	uroce_am_decline(server.offers[3]);
	expect(&sent[3], -ECONNREFUSED);
	OK(uroce_am_receive(server.offers[2], NULL, 0, NULL, note, &received[2]));
	expect(&sent[2], 0);
	for (int i = 1; i >= 0; i--) {
		assert_int_equal(sent[i].calls, 0);
		OK(uroce_am_receive(server.offers[i], mapped, MIB, region, note, &received[i]));
		expect(&received[i], 0);
		assert_true(holds(mapped, MIB, i + 1));
		expect(&sent[i], 0);
	}
}

static void test_size_picks_the_protocol_unless_it_is_forced(void **state)
{
	static const struct {
		enum uroce_am_protocol protocol;
		size_t length;
		int eager_so_far;
	} cases[] = {
		{UROCE_AM_BY_SIZE, 4999, 1},
		{UROCE_AM_BY_SIZE, 5000, 1},
		{UROCE_AM_EAGER, 5000, 2},
		{UROCE_AM_RENDEZVOUS, 8, 2},
	};
	static struct outcome sent[COUNT_OF(cases)];

	(void)state;
	ends_connect((struct uroce_am_options){.threshold = 5000});
	for (unsigned int i = 0; i < COUNT_OF(cases); i++) {
		OK(send_to(client.peer, cases[i].protocol, source, cases[i].length, i + 1,
			   &sent[i]));
		UNTIL(server.seed == i + 1);
		assert_int_equal(server.eager_messages, cases[i].eager_so_far);
	}
}

static void test_a_slow_receiver_holds_its_senders_back(void **state)
{
	static struct outcome sent[1024];
	unsigned int seed = 1;
	uint8_t small[8];

	(void)state;
	ends_connect((struct uroce_am_options){.credits = CREDITS});
	for (unsigned int i = 0; i < COUNT_OF(sent); i++)
		OK(send_to(client.peer, UROCE_AM_EAGER, source + i * 1000, 1000, seed++, &sent[i]));
	assert_int_equal(send_to(client.peer, UROCE_AM_EAGER, small, 8, seed, sent), -EAGAIN);
	assert_int_equal(send_to(client.peer, UROCE_AM_EAGER, small, 8, seed, NULL), -EAGAIN);

	while (!sent[CREDITS - 1].calls)
		assert_true(uroce_am_progress(client.am, -1) > 0);
	assert_true(uroce_am_progress(client.am, 20) >= 0);
	assert_int_equal(sent[CREDITS].calls, 0);

	UNTIL(server.messages == COUNT_OF(sent));
	for (size_t i = 0; i < COUNT_OF(sent); i++)
		expect(&sent[i], 0);
}

static void test_many_peers_flood_each_other_on_the_fewest_credits(void **state)
{
	enum {
		PEERS = 12,
		EACH = 100
	};
	struct uroce_am_peer *peers[2 * PEERS];
	unsigned int seeds[2 * PEERS] = {0};
	uint8_t payload[1000];

	(void)state;
	ends_connect((struct uroce_am_options){.credits = 2, .max_peers = PEERS});
	for (int i = 0; i < PEERS; i++) {
		if (i)
			OK(uroce_am_connect(client.am, server_ip, port, &client.peer));
		UNTIL(server.connected > i && client.connected > i);
		peers[2 * i] = client.peer;
		peers[2 * i + 1] = server.peer;
	}
	assert_int_equal(uroce_am_connect(client.am, server_ip, port, &client.peer), -ENOSPC);
	while (server.messages + client.messages < 2 * PEERS * EACH) {
		for (int i = 0; i < 2 * PEERS; i++)
			while (seeds[i] < EACH && !send_to(peers[i], UROCE_AM_BY_SIZE, payload,
							   seeds[i] * 10, seeds[i] + 1, NULL))
				seeds[i]++;
		ends_progress();
	}
	assert_int_equal(server.closed + client.closed, 0);
}

static void test_unanswered_offers_are_bounded(void **state)
{
	static struct outcome sent[OFFERS_KEPT];

	(void)state;
	for (unsigned int i = 0; i < OFFERS_KEPT; i++)
		OK(send_to(client.peer, UROCE_AM_RENDEZVOUS, NULL, 0, i + 1, &sent[i]));
	UNTIL(server.offer_count >= 256);
	uroce_am_decline(server.offers[0]);
	UNTIL(server.offer_count > 256);
	assert_int_equal(server.offer_count, 257);
	for (int i = 1; i < OFFERS_KEPT; i++) {
		UNTIL(server.offer_count > i);
		uroce_am_decline(server.offers[i]);
	}
	for (int i = 0; i < OFFERS_KEPT; i++)
		expect(&sent[i], -ECONNREFUSED);
}

static void test_what_has_left_arrives_despite_a_disconnect(void **state)
{
	(void)state;
	for (unsigned int seed = 1; seed <= 50; seed++)
		OK(send_to(client.peer, UROCE_AM_EAGER, source, UROCE_AM_COPY_MAX, seed, NULL));
	uroce_am_disconnect(client.peer);
	assert_int_equal(send_to(client.peer, UROCE_AM_EAGER, source, 8, 51, NULL), -ENOTCONN);
	UNTIL(client.closed && server.closed);
	assert_int_equal(server.messages, 50);
	assert_int_equal(client.close_status, 0);
	assert_int_equal(server.close_status, -ECONNRESET);
}

int test_am_messages(void)
{
	const struct CMUnitTest tests[] = {
		CONNECTED(test_eager_has_the_payload_in_the_callback_apart_from_the_header),
		CONNECTED(test_rendezvous_reads_into_the_buffer_chosen_in_the_callback),
		CONNECTED(test_offers_are_read_later_in_any_order_or_declined),
		UNCONNECTED(test_size_picks_the_protocol_unless_it_is_forced),
		UNCONNECTED(test_a_slow_receiver_holds_its_senders_back),
		UNCONNECTED(test_many_peers_flood_each_other_on_the_fewest_credits),
		CONNECTED(test_unanswered_offers_are_bounded),
		CONNECTED(test_what_has_left_arrives_despite_a_disconnect),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
