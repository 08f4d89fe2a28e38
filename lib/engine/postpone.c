/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/postpone.h"

#include <event2/event.h>
#include <sys/socket.h>

#define LONG_ROUND_US 1000

/* Only the rounds that caused the wait can prolong it, or busy workers could do so in turn. */
static bool is_held_up(const struct client *client)
{
	const struct engine *engine = client->engine;
	const uint64_t long_round_ns = client->postponed_at ? monotonic_ns() - client->postponed_at
							    : LONG_ROUND_US * 1000ULL;

	for (unsigned int i = 0; i < engine->worker_count; i++) {
		if (worker_round_age(engine->workers[i]) > long_round_ns)
			return true;
	}
	return false;
}

/* With a device or a capture, even hanging up does. */
static bool needs_workers(const struct client *client)
{
	struct abi_request next = {0};

	if (client->device || client->capture)
		return true;
	if (!client->cm)
		recv(client->socket, &next, sizeof(next), MSG_PEEK | MSG_DONTWAIT);
	return next.op == ABI_OPEN || next.op == ABI_CAPTURE || next.op == ABI_IMPAIR;
}

/* While it is postponed, the client's event is a timer with the same callback. */
static void wait_for(struct client *client, int fd, short what, const struct timeval *timeout)
{
	struct event *event = client->readable;

	event_del(event);
	event_assign(event, client->engine->events, fd, what, event_get_callback(event), client);
	event_add(event, timeout);
}

bool postpone_if_held_up(struct client *client)
{
	if (is_held_up(client) && needs_workers(client)) {
		if (!client->postponed_at)
			client->postponed_at = monotonic_ns();
		wait_for(client, -1, 0, &(struct timeval){.tv_usec = LONG_ROUND_US});
		return true;
	}
	if (client->postponed_at)
		wait_for(client, client->socket, EV_READ | EV_PERSIST, NULL);
	client->postponed_at = 0;
	return false;
}
