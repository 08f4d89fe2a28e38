/* SPDX-License-Identifier: BSD-3-Clause */
/* Two connection managers on a virtual clock, with a link that loses and repeats messages. */
#include <errno.h>
#include <stdlib.h>

#include "cm/cm.h"
#include "support/unit.h"

#define SECOND 1000000000ULL
#define SERVICE 0x01061234
#define QUEUE_LEN 64
#define EVENTS_KEPT 8
#define CLIENT_QPN 0x11
#define SERVER_QPN 0x22

/* What a program holds: a connection, and the events that it has had. */
struct user {
	struct cm_connection *connection;
	struct cm_event events[EVENTS_KEPT];
	unsigned int count;
	unsigned int seen;
};

struct host {
	struct cm *cm;
	struct cm_path path; /* to the other host */
	struct host *peer;
};

static struct world {
	uint64_t now;
	unsigned int seed;
	struct host a, b; /* `a` asks, and `b` listens */
	struct cm_listener listener;
	bool not_listening;
	struct user client, server;
	struct abi_cm_terms request;
	unsigned int requests;

	struct {
		struct host *to;
		uint8_t mad[CM_MAD_LEN];
	} queue[QUEUE_LEN];
	unsigned int head, tail;
	unsigned int sent[CM_SIDR_REP + 1];
	unsigned int to_lose[CM_SIDR_REP + 1];
	bool doubles;
	struct cm_message last;
} w;

static uint32_t next_random(void *arg)
{
	(void)arg;
	return (uint32_t)rand_r(&w.seed) * 2654435761U;
}

static void send_mad(void *arg, const struct abi_address *to, const uint8_t mad[CM_MAD_LEN])
{
	struct host *from = arg;

	assert_memory_equal(to->dgid, &from->peer->path.local, sizeof(to->dgid));
	assert_int_equal(cm_parse(&w.last, mad, CM_MAD_LEN), CM_PARSE_OK);
	w.sent[w.last.kind]++;
	if (w.to_lose[w.last.kind]) {
		w.to_lose[w.last.kind]--;
		return;
	}
	for (int copies = w.doubles ? 2 : 1; copies; copies--, w.tail++) {
		assert_true(w.tail - w.head < QUEUE_LEN);
		w.queue[w.tail % QUEUE_LEN].to = from->peer;
		memcpy(w.queue[w.tail % QUEUE_LEN].mad, mad, CM_MAD_LEN);
	}
}

static struct cm_listener *find_listener(void *arg, const struct cm_target *target,
					 const struct abi_cm_terms *terms)
{
	(void)arg;
	(void)terms;
	return target->service_id == SERVICE && !w.not_listening ? &w.listener : NULL;
}

static void *requested(void *arg, struct cm_listener *listener, struct cm_connection *connection,
		       const struct abi_cm_terms *terms)
{
	(void)arg;
	(void)listener;
	w.requests++;
	w.request = *terms;
	w.server = (struct user){.connection = connection};
	return &w.server;
}

static void on_event(void *owner, const struct cm_event *event)
{
	struct user *user = owner;

	user->events[user->count++ % EVENTS_KEPT] = *event;
}

static void start_host(struct host *host, struct host *peer, uint8_t number)
{
	const struct cm_hooks hooks = {host,	      next_random, send_mad,
				       find_listener, requested,   on_event};
	const struct ip_addr remote = ip_from_v4((uint8_t[]){192, 0, 2, 3 - number});

	host->cm = cm_create(&hooks, (uint8_t[CM_GUID_LEN]){number});
	host->peer = peer;
	host->path = (struct cm_path){
		.local = ip_from_v4((uint8_t[]){192, 0, 2, number}),
		.remote.hop_limit = 64,
		.mtu = IBV_MTU_4096,
		.ack_timeout = 17,
	};
	memcpy(host->path.remote.dgid, &remote, sizeof(remote));
}

static int set_up(void **state)
{
	(void)state;
	w = (struct world){.seed = 1, .listener.backlog = 4};
	start_host(&w.a, &w.b, 1);
	start_host(&w.b, &w.a, 2);
	return 0;
}

static void deliver(void)
{
	for (; w.head != w.tail; w.head++) {
		struct host *to = w.queue[w.head % QUEUE_LEN].to;

		cm_receive(to->cm, w.now, &to->path, w.queue[w.head % QUEUE_LEN].mad, CM_MAD_LEN);
	}
}

static uint64_t next_deadline(void)
{
	const uint64_t a = cm_deadline(w.a.cm), b = cm_deadline(w.b.cm);

	return a < b ? a : b;
}

static void tick(void)
{
	w.now = next_deadline();
	assert_true(w.now != CM_NEVER);
	cm_expire(w.a.cm, w.now);
	cm_expire(w.b.cm, w.now);
	deliver();
}

static void close_user(struct user *user)
{
	if (user->connection)
		cm_close(user->connection, w.now);
	user->connection = NULL;
}

/* However a test ends, nothing is left once the programs have let go and time has passed. */
static int tear_down(void **state)
{
	(void)state;
	close_user(&w.client);
	close_user(&w.server);
	for (deliver(); next_deadline() != CM_NEVER;)
		tick();
	assert_int_equal(cm_connection_count(w.a.cm) + cm_connection_count(w.b.cm), 0);
	assert_int_equal(w.listener.waiting, 0);
	cm_destroy(w.a.cm);
	cm_destroy(w.b.cm);
	return 0;
}

/* Lets time pass until the user's next event, which must be this one. */
static const struct cm_event *expect(struct user *user, enum cm_event_type type, int status)
{
	for (deliver(); user->seen == user->count;)
		tick();

	const struct cm_event *event = &user->events[user->seen++ % EVENTS_KEPT];

	assert_int_equal(event->type, type);
	assert_int_equal(event->status, status);
	return event;
}

static void ask(enum ibv_qp_type type, uint64_t service, uint32_t qpn)
{
	const struct cm_target target = {w.a.path, service, type};
	const struct abi_cm_terms terms = {.qpn = qpn,
					   .responder_resources = 2,
					   .initiator_depth = 3,
					   .retry_count = 5,
					   .rnr_retry_count = 6,
					   .ece_vendor = 0x15b3,
					   .private_len = 5,
					   .private_data = "hello"};

	w.client = (struct user){0};
	assert_int_equal(
		cm_connect(w.a.cm, w.now, &target, &terms, &w.client, &w.client.connection), 0);
}

static void await_request(enum ibv_qp_type type, uint32_t qpn)
{
	const unsigned int before = w.requests;

	ask(type, SERVICE, qpn);
	for (deliver(); w.requests == before;)
		tick();
	cm_claim(w.server.connection);
}

static void accept_with(uint32_t qpn)
{
	const struct abi_cm_terms terms = {.qpn = qpn,
					   .qkey = 77,
					   .responder_resources = 3,
					   .initiator_depth = 1,
					   .rnr_retry_count = 4,
					   .private_len = 7,
					   .private_data = "welcome"};

	assert_int_equal(cm_accept(w.server.connection, w.now, &terms), 0);
}

static void finish_connecting(uint32_t server_qpn)
{
	accept_with(server_qpn);
	assert_string_equal((const char *)expect(&w.client, CM_EVENT_REPLY, 0)->terms.private_data,
			    "welcome");
	assert_int_equal(cm_establish(w.client.connection), 0);
	expect(&w.server, CM_EVENT_ESTABLISHED, 0);
}

static void connect_both(void)
{
	await_request(IBV_QPT_RC, CLIENT_QPN);
	finish_connecting(SERVER_QPN);
}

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

static struct ibv_qp_attr attr_of(const struct user *user, enum ibv_qp_state state)
{
	struct abi_modify modify;

	assert_int_equal(cm_qp_attr(user->connection, state, &modify), 0);
	return modify.attr;
}

static void inject(struct host *to, const struct cm_path *origin, struct cm_message message)
{
	uint8_t mad[CM_MAD_LEN];

	cm_build(mad, &message);
	cm_receive(to->cm, w.now, origin, mad, sizeof(mad));
}

/* A REQ as `a` would send it, which `a` itself has forgotten. */
static struct cm_message sample_req(void)
{
	w.to_lose[CM_REQ] = w.to_lose[CM_REJ] = 1;
	ask(IBV_QPT_RC, SERVICE, CLIENT_QPN);

	const struct cm_message req = w.last;

	close_user(&w.client);
	return req;
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(both_ends_agree_on_their_qps)
{
	w.a.path.remote.traffic_class = 0x68;
	connect_both();
	assert_string_equal((const char *)w.request.private_data, "hello");
	assert_int_equal(w.request.ece_vendor, 0x15b3);
	assert_int_equal(w.request.responder_resources, 3);
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTR).dest_qp_num, SERVER_QPN);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTR).dest_qp_num, CLIENT_QPN);
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTS).sq_psn,
			 attr_of(&w.server, IBV_QPS_RTR).rq_psn);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTS).sq_psn,
			 attr_of(&w.client, IBV_QPS_RTR).rq_psn);
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTS).max_rd_atomic, 3);
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTR).max_dest_rd_atomic, 1);
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTS).rnr_retry, 4);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTS).rnr_retry, 6);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTS).retry_cnt, 5);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTR).ah_attr.grh.traffic_class, 0x68);
	assert_int_equal(w.now, 0);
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

TEST(an_unanswered_disconnect_times_out)
{
	connect_both();
	w.to_lose[CM_DREQ] = 16;
	cm_disconnect(w.client.connection, w.now);
	expect(&w.client, CM_EVENT_DISCONNECTED, -ETIMEDOUT);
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

TEST(a_missing_listener_refuses_and_keeps_nothing)
{
	ask(IBV_QPT_RC, SERVICE + 1, CLIENT_QPN);
	expect(&w.client, CM_EVENT_REJECTED, CM_REJ_INVALID_SERVICE_ID);
	close_user(&w.client);
	ask(IBV_QPT_UD, SERVICE + 1, 0);
	expect(&w.client, CM_EVENT_RESOLVED, CM_SIDR_UNSUPPORTED);
	assert_int_equal(cm_connection_count(w.b.cm), 0);
	assert_in_range(w.now, SECOND / 2, SECOND);
}

TEST(a_server_gets_a_moment_to_start_listening)
{
	w.not_listening = true;
	ask(IBV_QPT_RC, SERVICE, CLIENT_QPN);
	deliver();
	w.not_listening = false;
	tick();
	finish_connecting(SERVER_QPN);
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

TEST(the_smaller_mtu_holds)
{
	w.doubles = true;
	w.b.path.mtu = IBV_MTU_1024;
	connect_both();
	assert_int_equal(attr_of(&w.client, IBV_QPS_RTR).path_mtu, IBV_MTU_1024);
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTR).path_mtu, IBV_MTU_1024);
	close_user(&w.client);
	close_user(&w.server);
	w.a.path.mtu = IBV_MTU_512;
	connect_both();
	assert_int_equal(attr_of(&w.server, IBV_QPS_RTR).path_mtu, IBV_MTU_512);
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

TEST(private_data_that_does_not_fit_is_refused)
{
	await_request(IBV_QPT_RC, CLIENT_QPN);
	assert_int_equal(
		cm_accept(w.server.connection, w.now, &(struct abi_cm_terms){.private_len = 197}),
		-EINVAL);
	finish_connecting(SERVER_QPN);
}

TEST(every_qp_of_a_device_can_be_connected_at_once)
{
	static struct cm_connection *all[2 * LIMIT_QP];

	for (size_t i = 0; i < LIMIT_QP; i++) {
		await_request(IBV_QPT_RC, i + 2);
		finish_connecting(i + 2);
		all[2 * i] = w.client.connection;
		all[2 * i + 1] = w.server.connection;
	}
	w.client.connection = w.server.connection = NULL;
	for (size_t i = 0; i < COUNT_OF(all); i++) {
		cm_close(all[i], w.now);
		deliver();
	}
	assert_int_equal(cm_counters(w.b.cm)->established, LIMIT_QP);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(both_ends_agree_on_their_qps),
		CASE(each_message_may_be_lost),
		CASE(duplicates_reach_no_program),
		CASE(a_slow_listener_asks_for_time_even_if_an_mra_is_lost),
		CASE(a_listener_that_never_answers_is_given_up),
		CASE(a_silent_peer_is_unreachable_within_a_minute),
		CASE(an_unanswered_disconnect_times_out),
		CASE(a_lost_refusal_is_repeated),
		CASE(a_missing_listener_refuses_and_keeps_nothing),
		CASE(a_server_gets_a_moment_to_start_listening),
		CASE(disconnects_may_cross),
		CASE(a_disconnect_stands_in_for_a_lost_rtu),
		CASE(closing_tells_the_peer_at_every_stage),
		CASE(a_peer_that_restarted_ends_its_stale_connection),
		CASE(a_late_request_in_timewait_makes_no_connection),
		CASE(the_smaller_mtu_holds),
		CASE(a_datagram_service_resolves_though_each_message_is_lost),
		CASE(a_flood_is_held_to_the_backlog),
		CASE(bad_messages_are_counted_by_reason),
		CASE(only_the_peer_can_end_a_connection),
		CASE(any_message_in_any_state_leaves_nothing_behind),
		CASE(private_data_that_does_not_fit_is_refused),
		CASE(every_qp_of_a_device_can_be_connected_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
