/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CM messages into live connections. Two managers talk, and the input is both their programs and
 * the network between them, which loses, repeats, reorders and rewrites what they send.
 */
#include <stdlib.h>

#include "cm/cm.h"
#include "cm/ip_service.h"
#include "fuzz/fuzz.h"
#include "sim/random.h"

#define OWNERS 4
#define REMEMBERED 8
#define WIND_DOWN_STEPS 100000

struct owner {
	struct cm_connection *connection;
	bool is_requested;
	bool has_reply;
};

struct host {
	struct cm *cm;
	struct cm_path path; /* to the other */
	struct cm_listener listener;
	struct owner owners[OWNERS];
	uint8_t sent[REMEMBERED][CM_MAD_LEN];
	uint32_t sent_count;
	uint32_t delivered_count;
	uint64_t random;
};

static struct host hosts[2];
static uint64_t now;
static bool established;

void fuzz_start(void)
{
}

void fuzz_stop(void)
{
}

static uint32_t on_random(void *arg)
{
	return (uint32_t)random_next(&((struct host *)arg)->random);
}

static void on_send(void *arg, const struct abi_address *to, const uint8_t mad[CM_MAD_LEN])
{
	struct host *host = arg;
	struct cm_message message;

	assert_non_null(to);
	assert_int_equal(cm_parse(&message, mad, CM_MAD_LEN), CM_PARSE_OK);
	memcpy(host->sent[host->sent_count++ % REMEMBERED], mad, CM_MAD_LEN);
}

static struct cm_listener *on_find_listener(void *arg, const struct cm_target *target,
					    const struct abi_cm_terms *terms)
{
	struct host *host = arg;
	struct abi_cm_terms rest = *terms;
	struct cm_ip_header header;

	cm_ip_header_pull(&rest, &header);
	assert_in_range(rest.private_len, 0, terms->private_len);
	return target->service_id % 2 || !host->listener.backlog ? NULL : &host->listener;
}

static struct owner *free_owner(struct host *host)
{
	for (struct owner *owner = host->owners; owner < host->owners + OWNERS; owner++) {
		if (!owner->connection)
			return owner;
	}
	return NULL;
}

static void *on_requested(void *arg, struct cm_listener *listener, struct cm_connection *connection,
			  const struct abi_cm_terms *terms)
{
	struct owner *owner = free_owner(arg);

	assert_true(listener->waiting < listener->backlog);
	assert_in_range(terms->private_len, 0, ABI_CM_PRIVATE_MAX);
	if (owner)
		*owner = (struct owner){connection, .is_requested = true};
	return owner;
}

static void on_event(void *arg, const struct cm_event *event)
{
	struct owner *owner = arg;

	assert_non_null(owner->connection);
	assert_in_range(event->terms.private_len, 0, ABI_CM_PRIVATE_MAX);
	owner->has_reply = event->type == CM_EVENT_REPLY;
	established |= event->type == CM_EVENT_ESTABLISHED;
}

static void host_init(struct host *host, uint8_t number, struct input *input)
{
	const struct cm_hooks hooks = {host,	     on_random, on_send, on_find_listener,
				       on_requested, on_event};
	const struct ip_addr peer = ip_from_v4((uint8_t[]){192, 0, 2, 3 - number});

	*host = (struct host){
		.path.local = ip_from_v4((uint8_t[]){192, 0, 2, number}),
		.listener.backlog = 2,
		.random = number,
	};
	host->path.mtu = IBV_MTU_4096 - take_below(input, 2);
	memcpy(host->path.remote.dgid, &peer, sizeof(peer));
	host->cm = cm_create(&hooks, (uint8_t[CM_GUID_LEN]){number});
	assert_non_null(host->cm);
}

static struct abi_cm_terms take_terms(struct input *input)
{
	struct abi_cm_terms terms = {.reason = ABI_CM_REFUSED};

	terms.qpn = take_below(input, 16);
	scribble_rarely(input, &terms, offsetof(struct abi_cm_terms, private_data));
	return terms;
}

static void start_connection(struct host *host, struct input *input)
{
	static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD,
						 IBV_QPT_XRC_SEND};
	const struct cm_ip_header header = {host->path.local, host->path.local, 1};
	struct cm_target target = {.path = host->path};
	struct abi_cm_terms terms = take_terms(input);
	struct owner *owner = free_owner(host);

	target.qp_type = take_from(input, types);
	target.service_id = take_rarely(input);
	if (!owner || !cm_ip_header_push(&terms, &header))
		return;
	*owner = (struct owner){0};
	cm_connect(host->cm, now, &target, &terms, owner, &owner->connection);
}

static void rewrite(struct input *input, uint8_t mad[CM_MAD_LEN])
{
	struct cm_message message;

	cm_parse(&message, mad, CM_MAD_LEN);
	message.kind = CM_REQ + take_below(input, CM_SIDR_REP - CM_REQ + 1);
	message.subject = take_below(input, 4);
	message.status = take_below(input, 32);
	message.service_timeout = take_below(input, 32);
	cm_build(mad, &message);
}

static void deliver(struct host *from, struct input *input)
{
	const bool in_order = from->delivered_count < from->sent_count && !take_rarely(input);
	const uint32_t index = in_order ? from->delivered_count++ : take_below(input, REMEMBERED);
	const size_t len = take_mostly(input, CM_MAD_LEN) % (2 * CM_MAD_LEN);
	const struct host *to = &hosts[from == hosts];
	struct cm_path origin = to->path;
	uint8_t mad[2 * CM_MAD_LEN] = {0};
	uint8_t *exact = malloc(len);

	memcpy(mad, from->sent[index % REMEMBERED], CM_MAD_LEN);
	if (take_rarely(input) && index < from->sent_count)
		rewrite(input, mad);
	scribble_rarely(input, mad, CM_MAD_LEN);
	scribble_rarely(input, &origin.remote, sizeof(origin.remote));
	assert_non_null(exact);
	cm_receive(to->cm, now, &origin, memcpy(exact, mad, len), len);
	free(exact);
}

static void close_owner(struct owner *owner)
{
	if (owner->connection)
		cm_close(owner->connection, now);
	*owner = (struct owner){0};
}

/* What a sound program does next. */
static void answer(struct host *host, struct input *input)
{
	const struct abi_cm_terms terms = take_terms(input);

	for (struct owner *owner = host->owners; owner < host->owners + OWNERS; owner++) {
		if (owner->is_requested) {
			cm_claim(owner->connection);
			cm_accept(owner->connection, now, &terms);
		} else if (owner->has_reply) {
			cm_establish(owner->connection);
		}
		owner->is_requested = owner->has_reply = false;
	}
}

/* Any call, in any state. */
static void meddle(struct host *host, struct input *input)
{
	struct owner *owner = &take_from(input, host->owners);
	const struct abi_cm_terms terms = take_terms(input);
	struct abi_modify modify;

	if (!owner->connection)
		return;
	switch (take_below(input, 8)) {
	case 0:
		cm_disconnect(owner->connection, now);
		break;
	case 1:
		cm_reject(owner->connection, now, &terms);
		break;
	case 2:
		cm_accept(owner->connection, now, &terms);
		break;
	case 3:
		cm_establish(owner->connection);
		break;
	case 4:
		cm_notify(owner->connection);
		break;
	case 5:
		cm_qp_attr(owner->connection, take_below(input, IBV_QPS_ERR + 1), &modify);
		break;
	case 6:
		host->listener.backlog = take_below(input, OWNERS + 2);
		break;
	default:
		close_owner(owner);
	}
}

static bool expire_next(struct host *host)
{
	const uint64_t deadline = cm_deadline(host->cm);

	if (deadline == CM_NEVER)
		return false;
	now = deadline > now ? deadline : now;
	cm_expire(host->cm, now);
	assert_true(cm_deadline(host->cm) > now);
	return true;
}

static void pass_time(struct host *host, struct input *input)
{
	for (uint32_t count = take_rarely(input) ? 20 : 1; count; count--)
		expire_next(host);
}

/* Whatever a peer has said, every connection ends once it is closed. */
static void host_fini(struct host *host)
{
	for (size_t i = 0; i < OWNERS; i++)
		close_owner(&host->owners[i]);
	for (unsigned int step = 0; expire_next(host); step++)
		assert_in_range(step, 0, WIND_DOWN_STEPS);
	assert_int_equal(cm_connection_count(host->cm), 0);
	assert_int_equal(host->listener.waiting, 0);
	cm_destroy(host->cm);
}

bool fuzz_one(struct input *input)
{
	static void (*const steps[])(struct host *, struct input *) = {
		deliver, deliver, deliver, answer, answer, start_connection, meddle, pass_time,
	};

	now = 0;
	established = false;
	host_init(&hosts[0], 1, input);
	host_init(&hosts[1], 2, input);
	while (input->left) {
		const uint32_t choice = take_below(input, 2 * COUNT_OF(steps));

		steps[choice / 2](&hosts[choice % 2], input);
	}
	host_fini(&hosts[0]);
	host_fini(&hosts[1]);
	return established;
}
