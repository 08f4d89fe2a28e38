/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that speaks abi/cm.h, and connects to itself. */
#include <unistd.h>

#include "abi/cm.h"
#include "fuzz/control.h"

#define IDS 4
#define CHANNELS 2
#define SERVICE_PORT 7471

struct id {
	uint32_t handle;
	enum abi_cm_op next; /* what a sound program would ask */
};

struct channel {
	uint32_t handle;
	struct abi_fds fds;
};

struct program {
	int socket;
	sa_family_t family;
	bool datagram;
	struct channel channels[CHANNELS];
	struct id ids[IDS]; /* the first listens, and the last is the request that came last */
	bool connected;
};

/* The engine asks the kernel about an address that is not its own, so each stays on this host. */
static void confine(union abi_cm_address *address)
{
	if (address->any.sa_family == AF_INET) {
		const in_addr_t wanted = ntohl(address->v4.sin_addr.s_addr);

		if (wanted != INADDR_ANY)
			address->v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK + wanted % 2);
	} else if (!IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)) {
		address->v6.sin6_addr = in6addr_loopback;
	}
}

static union abi_cm_address take_address(const struct program *program, struct input *input)
{
	union abi_cm_address address = {.v6.sin6_family = program->family};

	address.v6.sin6_port = htons(take_mostly(input, SERVICE_PORT));
	if (take_flag(input))
		return address;
	if (program->family == AF_INET)
		address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1);
	else
		address.v6.sin6_addr = in6addr_loopback;
	return address;
}

static void draft(const struct program *program, struct input *input,
		  struct abi_cm_request *request)
{
	const uint32_t channel = program->channels[take_rarely(input)].handle;

	switch (request->op) {
	case ABI_CM_DESTROY_CHANNEL:
	case ABI_CM_GET_EVENT:
		request->handle = channel;
		control_settle();
		break;
	case ABI_CM_CREATE_ID:
		request->handle = channel;
		request->create.port_space = program->datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
		request->create.qp_type = program->datagram ? IBV_QPT_UD : IBV_QPT_RC;
		break;
	case ABI_CM_MIGRATE:
		request->channel = take_from(input, program->channels).handle;
		break;
	case ABI_CM_SET_OPTION:
		request->option.name = take_below(input, ABI_CM_MIN_RNR_TIMER + 2);
		request->option.value = take_mostly(input, 1);
		break;
	case ABI_CM_BIND:
		request->address = take_address(program, input);
		break;
	case ABI_CM_RESOLVE_ADDR:
		request->resolve.dst = take_address(program, input);
		break;
	case ABI_CM_QP_ATTR:
		request->qp_state = take_below(input, IBV_QPS_ERR + 1);
		break;
	case ABI_CM_CONNECT:
	case ABI_CM_ACCEPT:
	case ABI_CM_REJECT:
		request->terms.qpn = take(input, 2);
		request->terms.reason = ABI_CM_REFUSED;
		request->terms.private_len = take_mostly(input, 0);
		break;
	case ABI_CM_WRITE_EVENT:
		request->written.type = take_mostly(input, ABI_CM_EVENT_USER);
		break;
	case ABI_CM_JOIN:
	case ABI_CM_LEAVE:
		request->address.v4.sin_family = AF_INET;
		request->address.v4.sin_addr.s_addr = htonl(INADDR_MAX_LOCAL_GROUP + 1);
		break;
	default:
		break;
	}
}

static void learn_event(struct program *program, const struct abi_cm_reply *reply)
{
	const struct abi_cm_event *event = &reply->event;

	assert_in_range(event->terms.private_len, 0, ABI_CM_PRIVATE_MAX);
	if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST)
		program->ids[IDS - 1] = (struct id){reply->handle, ABI_CM_ACCEPT};
	else if (event->type == RDMA_CM_EVENT_CONNECT_RESPONSE)
		program->ids[event->cookie % IDS].next = ABI_CM_ESTABLISH;
	program->connected |= event->type == RDMA_CM_EVENT_ESTABLISHED;
}

static void learn(struct program *program, struct id *id, uint32_t op,
		  const struct abi_cm_reply *reply, struct abi_fds *fds)
{
	static const enum abi_cm_op after[ABI_CM_OPS] = {
		[ABI_CM_DESTROY_ID] = ABI_CM_CREATE_ID,
		[ABI_CM_BIND] = ABI_CM_LISTEN,
		[ABI_CM_LISTEN] = ABI_CM_GET_EVENT,
		[ABI_CM_RESOLVE_ADDR] = ABI_CM_RESOLVE_ROUTE,
		[ABI_CM_RESOLVE_ROUTE] = ABI_CM_CONNECT,
		[ABI_CM_CONNECT] = ABI_CM_GET_EVENT,
		[ABI_CM_ACCEPT] = ABI_CM_GET_EVENT,
		[ABI_CM_ESTABLISH] = ABI_CM_GET_EVENT,
		[ABI_CM_DISCONNECT] = ABI_CM_DESTROY_ID,
	};

	if (op == ABI_CM_CREATE_CHANNEL) {
		struct channel *channel = &program->channels[program->channels[0].handle != 0];

		abi_fds_close(&channel->fds);
		*channel = (struct channel){reply->handle, *fds};
		fds->count = 0;
	} else if (op == ABI_CM_CREATE_ID) {
		*id = (struct id){reply->handle,
				  id == program->ids ? ABI_CM_BIND : ABI_CM_RESOLVE_ADDR};
	} else if (op == ABI_CM_GET_EVENT) {
		learn_event(program, reply);
	} else if (after[op]) {
		id->next = after[op];
	}
}

static void ask(struct program *program, struct input *input, struct id *id, uint32_t op)
{
	struct abi_cm_request request;
	struct abi_cm_reply reply;
	struct exchange exchange = {&request, sizeof(request), .reply = &reply,
				    .reply_len = sizeof(reply)};

	memset(&request, 0, sizeof(request));
	request.op = op;
	request.handle = id->handle;
	request.cookie = id - program->ids;
	draft(program, input, &request);
	scribble_rarely(input, &request, offsetof(struct abi_cm_request, resolve.timeout_ms));
	if (request.op == ABI_CM_BIND || request.op == ABI_CM_RESOLVE_ADDR) {
		confine(&request.resolve.src);
		confine(&request.resolve.dst);
	}

	control_exchange(program->socket, input, &exchange);
	if (!reply.error)
		learn(program, id, request.op, &reply, &exchange.reply_fds);
	abi_fds_close(&exchange.reply_fds);
}

/* A new connection that has made its first request. */
static int connect_for(enum abi_op op)
{
	const struct abi_request request = {.version = ABI_VERSION, .op = op};
	const int socket = control_connect();
	struct abi_reply reply;
	struct exchange exchange = {&request, sizeof(request), .reply = &reply,
				    .reply_len = sizeof(reply)};

	control_exchange(socket, &(struct input){0}, &exchange);
	abi_fds_close(&exchange.reply_fds);
	assert_int_equal(reply.error, 0);
	return socket;
}

bool control_run_cm(struct input *input)
{
	struct program program = {.socket = connect_for(ABI_OPEN_CM)};

	program.family = take_flag(input) ? AF_INET6 : AF_INET;
	program.datagram = take_below(input, 3) == 2;
	for (size_t i = 0; i < IDS; i++)
		program.ids[i].next = ABI_CM_CREATE_ID;
	ask(&program, &(struct input){0}, program.ids, ABI_CM_CREATE_CHANNEL);
	for (unsigned int step = 0; input->left && step < CONTROL_STEPS; step++) {
		struct id *id = &take_from(input, program.ids);
		const bool strays = take_below(input, 3) == 2;

		ask(&program, input, id, strays ? take_below(input, ABI_CM_OPS + 1) : id->next);
	}

	if (program.connected)
		close(connect_for(ABI_STATUS));
	close(program.socket);
	for (size_t i = 0; i < CHANNELS; i++)
		abi_fds_close(&program.channels[i].fds);
	return program.connected;
}
