/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client with no library's manners: it makes the connection manager's requests in a random order,
 * on handles that may be gone. For a daemon on the loop port. Prints how far it got.
 */
#include <unistd.h>

#include "client/connection/cm.h"
#include "cm_steps.h"

#define REQUESTS 40000
#define RECENT 4

static unsigned int seed = 1;
static uint32_t ids[RECENT], channels[2];
static int fds[2] = {-1, -1};

static uint32_t below(uint32_t limit)
{
	return (uint32_t)rand_r(&seed) % limit;
}

static union abi_cm_address some_address(void)
{
	static const char *const texts[] = {"127.0.0.1", "127.0.0.1", "0.0.0.0",
					    "::",	 "::1",	      "239.1.2.3"};
	union abi_cm_address address;

	memcpy(&address, at(texts[below(6)], 7000), sizeof(address));
	if (!below(20))
		address.any.sa_family = below(50);
	return address;
}

static void fill(struct abi_cm_request *request)
{
	for (size_t i = 0; i < sizeof(*request); i++)
		((uint8_t *)request)[i] = below(4) ? below(4) : below(256);
	request->op = below(3) ? below(ABI_CM_OPS + 1) : ABI_CM_GET_EVENT;
	request->handle = ids[below(RECENT)];
	if ((request->op == ABI_CM_CREATE_ID || request->op == ABI_CM_DESTROY_ID) && below(4))
		request->op = ABI_CM_RESOLVE_ADDR;

	switch (request->op) {
	case ABI_CM_CREATE_ID:
		request->create.port_space = RDMA_PS_IB;
		request->create.qp_type = below(2) ? IBV_QPT_RC : below(6);
		/* fall through */
	case ABI_CM_GET_EVENT:
		request->handle = channels[below(2)];
		break;
	case ABI_CM_MIGRATE:
		request->channel = channels[below(2)];
		break;
	case ABI_CM_RESOLVE_ADDR:
		request->resolve.src.any.sa_family = AF_UNSPEC;
		request->resolve.dst = some_address();
		break;
	case ABI_CM_BIND:
	case ABI_CM_JOIN:
	case ABI_CM_LEAVE:
		request->address = some_address();
		break;
	case ABI_CM_REJECT:
		request->terms.reason = ABI_CM_REFUSED;
		break;
	default:
		request->qp_state = below(8);
	}
}

static void replace_channel(struct client_connection *connection, uint32_t index)
{
	client_cm_destroy_channel(connection, channels[index]);
	close(fds[index]);
	fds[index] = client_cm_create_channel(connection, &channels[index]);
	MUST(fds[index] >= 0);
}

int main(void)
{
	struct client_connection connection;
	struct abi_cm_request request;
	struct abi_cm_reply reply;
	struct abi_fds none;
	unsigned int requests = 0;

	MUST(client_cm_connect(&connection, NULL) == 0);
	MUST(client_exchange(&connection, "short", 5, NULL, &reply, sizeof(reply), &none) > 0);
	MUST(reply.error == EINVAL);
	for (int i = 0; i < REQUESTS; i++) {
		if (i < 2 || !below(1000))
			replace_channel(&connection, i % 2);
		fill(&request);

		const int error = client_cm_call(&connection, &request, &reply);

		MUST(error != -CLIENT_GONE);
		if (error || !reply.handle || request.op == ABI_CM_CREATE_CHANNEL)
			continue;
		ids[below(RECENT)] = reply.handle;
		requests += request.op == ABI_CM_GET_EVENT;
	}
	printf("%u connection requests\n", requests);
	return 0;
}
