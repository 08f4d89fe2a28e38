/* SPDX-License-Identifier: BSD-3-Clause */
/* <uroce/am.h> when something goes wrong. */
#include <endian.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "am/protocol.h"
#include "rig.h"

static uint8_t source[UROCE_AM_EAGER_MAX], destination[MIB];

static void expect_still_usable(void)
{
	OK(send_to(client.peer, UROCE_AM_EAGER, source, 8, 1000, NULL));
	UNTIL(server.seed == 1000);
}

static void test_a_message_too_large_for_its_buffer_fails_at_both_ends(void **state)
{
	struct outcome sent = {0}, received = {0};

	(void)state;
	fill(destination, MIB, 99);
	OK(send_to(client.peer, UROCE_AM_BY_SIZE, source, MIB, 1, &sent));
	UNTIL(server.offer_count);
	OK(uroce_am_receive(server.offers[0], destination, MIB - 1, NULL, note, &received));
	assert_int_equal(received.calls, 0);
	assert_int_equal(uroce_am_arm(server.am), -EAGAIN);
	expect(&received, -EMSGSIZE);
	expect(&sent, -EMSGSIZE);
	assert_true(holds(destination, MIB, 99));
	expect_still_usable();
}

static void test_an_unknown_handler_is_reported_at_both_ends(void **state)
{
	struct outcome eager = {0}, rendezvous = {0};
	struct uroce_am_request request = {
		.id = ID + 1, .payload = source, .length = 20000, .done = note, .context = &eager};

	(void)state;
	request.protocol = UROCE_AM_EAGER;
	OK(uroce_am_send(client.peer, &request));
	expect(&eager, 0);
	UNTIL(client.errors);
	assert_int_equal(client.error_status, -ENXIO);
	assert_int_equal(client.error_id, ID + 1);

	request.protocol = UROCE_AM_RENDEZVOUS;
	request.context = &rendezvous;
	OK(uroce_am_send(client.peer, &request));
	expect(&rendezvous, -ENXIO);
	assert_int_equal(server.errors, 2);
	assert_int_equal(server.error_status, -ENOSYS);
	assert_int_equal(server.error_id, ID + 1);
	expect_still_usable();
}

static void test_bad_requests_are_refused_at_once(void **state)
{
	struct uroce_region *region;
	struct uroce_am *am;

	(void)state;
	OK(uroce_register(uroce_am_device(client.am), source, MIB, UROCE_REMOTE_READ, &region));

	const struct {
		struct uroce_am_request request;
		int error;
	} cases[] = {
		{{.id = UROCE_AM_IDS}, -EINVAL},
		{{.protocol = 3}, -EINVAL},
		{{.reserved[3] = 1}, -EINVAL},
		{{.protocol = UROCE_AM_RENDEZVOUS}, -EINVAL},
		{{.header_size = UROCE_AM_HEADER_MAX + 1}, -EMSGSIZE},
		{{.length = UROCE_AM_COPY_MAX + 1}, -EMSGSIZE},
		{{.protocol = UROCE_AM_EAGER, .length = UROCE_AM_EAGER_MAX + 1, .done = note},
		 -EMSGSIZE},
		{{.payload = source + 1, .length = MIB, .region = region, .done = note}, -EACCES},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(uroce_am_send(client.peer, &cases[i].request), cases[i].error);
	assert_int_equal(uroce_am_set_handler(client.am, UROCE_AM_IDS, NULL, NULL), -EINVAL);
	assert_int_equal(
		uroce_am_open(&client_device, &(struct uroce_am_options){.credits = 1}, &am),
		-EINVAL);
	expect_still_usable();
}

/* One in each state: offered, partly sent, and waiting. The peer must not make progress. */
static void start_sends(struct uroce_am_peer *peer, struct outcome sent[3])
{
	OK(send_to(peer, UROCE_AM_RENDEZVOUS, source, MIB, 10, &sent[0]));
	OK(send_to(peer, UROCE_AM_EAGER, source + MIB, MIB, 11, &sent[1]));
	OK(send_to(peer, UROCE_AM_EAGER, source + 2 * MIB, 8, 12, &sent[2]));
}

static void send_offers(struct uroce_am_peer *peer)
{
	static struct outcome sent[3];

	for (unsigned int i = 0; i < 3; i++)
		OK(send_to(peer, UROCE_AM_RENDEZVOUS, source + 3 * MIB, MIB, i + 1, &sent[i]));
}

static void be_a_client(void)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	server.am = NULL;
	end_open(&client, &client_device, (struct uroce_am_options){0});
	OK(uroce_am_connect(client.am, server_ip, port, &client.peer));
	send_offers(client.peer);
	UNTIL(client.connected);
	for (;;)
		pause();
}

static void test_a_peer_whose_program_dies_gives_every_buffer_back(void **state)
{
	struct outcome sent[3] = {0}, early = {0}, late = {0};
	struct uroce_listener *listener;
	pid_t child;

	(void)state;
	end_open(&server, &server_device, (struct uroce_am_options){0});
	OK(uroce_listen(uroce_am_device(server.am), server_ip, port, &listener));
	child = fork();
	if (!child)
		be_a_client();
	assert_true(child > 0);
	UNTIL(server.offer_count == 3);
	start_sends(server.peer, sent);
	OK(kill(child, SIGKILL));
	assert_int_equal(waitpid(child, NULL, 0), child);
	OK(uroce_am_receive(server.offers[0], destination, MIB, NULL, note, &early));

	/* The READ may be refused before the disconnection arrives. */
	UNTIL(server.closed);
	assert_true(server.close_status < 0);
	assert_int_equal(early.calls + sent[0].calls + sent[1].calls + sent[2].calls, 4);
	expect(&early, server.close_status);
	for (int i = 0; i < 3; i++)
		expect(&sent[i], server.close_status);
	OK(uroce_am_receive(server.offers[1], destination, MIB, NULL, note, &late));
	expect(&late, server.close_status);
	uroce_am_decline(server.offers[2]);
}

/* The sender has nothing on the wire, so only a probe can tell. */
static void driven_death_of_the_servers_daemon(void **state)
{
	struct outcome sent = {0}, received = {0};

	(void)state;
	ends_connect((struct uroce_am_options){.timeout_ms = 1000});
	OK(send_to(client.peer, UROCE_AM_RENDEZVOUS, source, MIB, 1, &sent));
	UNTIL(server.offer_count);
	await_driver("offered");

	OK(uroce_am_receive(server.offers[0], destination, MIB - 1, NULL, note, &received));
	while (uroce_am_progress(server.am, -1) != -EIO)
		;
	assert_int_equal(received.calls, 1);
	assert_int_equal(server.closed, 1);
	assert_int_equal(server.close_status, -EIO);

	while (!client.closed)
		assert_true(uroce_am_progress(client.am, -1) > 0);
	assert_int_equal(sent.calls, 1);
	assert_int_equal(sent.status, -ETIMEDOUT);
}

static void test_closing_gives_every_buffer_back(void **state)
{
	struct outcome sent[3] = {0}, received = {0};

	(void)state;
	send_offers(client.peer);
	UNTIL(server.offer_count == 3);
	start_sends(server.peer, sent);
	OK(uroce_am_receive(server.offers[0], destination, MIB, NULL, note, &received));
	uroce_am_close(server.am);
	server.am = NULL;
	assert_int_equal(server.closed, 1);
	expect(&received, -ECANCELED);
	for (int i = 0; i < 3; i++)
		expect(&sent[i], -ECANCELED);
}

/* Connects with the plain API, and returns the event that says how it went. */
static struct uroce_event call_with(struct uroce *uroce, struct am_greeting greeting)
{
	const struct uroce_conn_options options = {.greeting = &greeting,
						   .greeting_size = sizeof(greeting)};
	struct uroce_event event;
	struct uroce_conn *conn;

	OK(uroce_connect(uroce, server_ip, port, &options, &conn));
	UNTIL(uroce_poll(uroce, &event, 1, 0) && event.conn == conn);
	return event;
}

struct bad_frame {
	struct am_head head;
	uint32_t size;
	uint32_t repeats;
	uint32_t flags;
};

static void expect_dropped(struct uroce *uroce, const struct bad_frame *bad)
{
	const int closed = server.closed;
	const struct uroce_event event =
		call_with(uroce, (struct am_greeting){htobe32(AM_MAGIC), htobe32(64)});
	struct am_head frame[4] = {bad->head};
	const struct uroce_request send = {.type = UROCE_SEND,
					   .flags = UROCE_INLINE | bad->flags,
					   .buffer = frame,
					   .length = bad->size};

	for (uint32_t i = 0; i <= bad->repeats; i++)
		assert_int_equal(uroce_post(event.conn, &send, 1), 1);
	UNTIL(server.closed > closed);
	assert_int_equal(server.close_status, -EPROTO);
}

static void test_a_peer_that_breaks_the_protocol_is_dropped_alone(void **state)
{
	const struct bad_frame frames[] = {
		{{.kind = AM_EAGER}, .size = 15},
		{{0}, .size = 16},
		{{.kind = AM_EAGER}, .size = 17},
		{{.kind = AM_EAGER}, .size = 16, .flags = UROCE_IMMEDIATE},
		{{.kind = AM_EAGER, .credits = htobe16(1)}, .size = 16},
		{{.kind = AM_EAGER, .header_size = htobe16(UROCE_AM_HEADER_MAX + 1)}, .size = 17},
		{{.kind = AM_EAGER, .length = htobe32(UROCE_AM_EAGER_MAX + 1)}, .size = 17},
		{{.kind = AM_EAGER, .length = htobe32(100)}, .size = 17, .repeats = 1},
		{{.kind = AM_MORE}, .size = 17},
		{{.kind = AM_OFFER}, .size = 31},
		{{.kind = AM_OFFER, .length = UINT32_MAX}, .size = 32},
		{{.kind = AM_ANSWER}, .size = 16},
		{{.kind = AM_ANSWER, .token = htobe32(AM_OFFERS_MAX)}, .size = 16},
		{{.kind = AM_CREDITS}, .size = 16},
	};
	struct uroce *uroce;

	(void)state;
	OK(uroce_open(&client_device, &uroce));
	assert_int_equal(call_with(uroce, (struct am_greeting){0, htobe32(64)}).status,
			 -ECONNREFUSED);
	assert_int_equal(call_with(uroce, (struct am_greeting){htobe32(AM_MAGIC), 0}).status,
			 -ECONNREFUSED);
	for (size_t i = 0; i < COUNT_OF(frames); i++)
		expect_dropped(uroce, &frames[i]);
	uroce_close(uroce);
	assert_int_equal(server.messages + server.errors, 0);
	expect_still_usable();
}

int test_am_errors(void)
{
	const struct CMUnitTest tests[] = {
		CONNECTED(test_a_message_too_large_for_its_buffer_fails_at_both_ends),
		CONNECTED(test_an_unknown_handler_is_reported_at_both_ends),
		CONNECTED(test_bad_requests_are_refused_at_once),
		UNCONNECTED(test_a_peer_whose_program_dies_gives_every_buffer_back),
		CONNECTED(test_closing_gives_every_buffer_back),
		CONNECTED(test_a_peer_that_breaks_the_protocol_is_dropped_alone),
		UNCONNECTED(driven_death_of_the_servers_daemon),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
