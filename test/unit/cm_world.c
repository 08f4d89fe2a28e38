/* SPDX-License-Identifier: BSD-3-Clause */
#include "cm_world.h"

#include <stdlib.h>

struct world w;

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

void start_host(struct host *host, struct host *peer, uint8_t number)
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

int set_up(void **state)
{
	(void)state;
	w = (struct world){.seed = 1, .listener.backlog = 4};
	start_host(&w.a, &w.b, 1);
	start_host(&w.b, &w.a, 2);
	return 0;
}

void deliver(void)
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

void tick(void)
{
	w.now = next_deadline();
	assert_true(w.now != CM_NEVER);
	cm_expire(w.a.cm, w.now);
	cm_expire(w.b.cm, w.now);
	deliver();
}

void close_user(struct user *user)
{
	if (user->connection)
		cm_close(user->connection, w.now);
	user->connection = NULL;
}

int tear_down(void **state)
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

const struct cm_event *expect(struct user *user, enum cm_event_type type, int status)
{
	for (deliver(); user->seen == user->count;)
		tick();

	const struct cm_event *event = &user->events[user->seen++ % EVENTS_KEPT];

	assert_int_equal(event->type, type);
	assert_int_equal(event->status, status);
	return event;
}

void ask(enum ibv_qp_type type, uint64_t service, uint32_t qpn)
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

void await_request(enum ibv_qp_type type, uint32_t qpn)
{
	const unsigned int before = w.requests;

	ask(type, SERVICE, qpn);
	for (deliver(); w.requests == before;)
		tick();
	cm_claim(w.server.connection);
}

void accept_with(uint32_t qpn)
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

void finish_connecting(uint32_t server_qpn)
{
	accept_with(server_qpn);
	assert_string_equal((const char *)expect(&w.client, CM_EVENT_REPLY, 0)->terms.private_data,
			    "welcome");
	assert_int_equal(cm_establish(w.client.connection), 0);
	expect(&w.server, CM_EVENT_ESTABLISHED, 0);
}

void connect_both(void)
{
	await_request(IBV_QPT_RC, CLIENT_QPN);
	finish_connecting(SERVER_QPN);
}

void inject(struct host *to, const struct cm_path *origin, struct cm_message message)
{
	uint8_t mad[CM_MAD_LEN];

	cm_build(mad, &message);
	cm_receive(to->cm, w.now, origin, mad, sizeof(mad));
}
