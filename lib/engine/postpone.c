/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/postpone.h"

#include <event2/event.h>
#include <sys/socket.h>

#define LONG_ROUND_US 1000

/* Only a round that began before the wait prolongs it, so busy workers can't starve a client. */
static bool has_stuck_worker(const struct client *client)
{
	const struct control *control = client->control;
	const uint64_t long_round_ns = client->postponed_at ? monotonic_ns() - client->postponed_at
							    : LONG_ROUND_US * 1000ULL;

	for (unsigned int i = 0; i < control->worker_count; i++) {
		if (worker_round_age(control->workers[i]) > long_round_ns)
			return true;
	}
	return false;
}

/* If the client has a device or a capture, even its disconnection needs the workers. */
static bool needs_workers(const struct client *client)
{
	struct abi_request next = {0};

	if (client->device || client->capture)
		return true;
	if (!client->cma)
		recv(client->socket, &next, sizeof(next), MSG_PEEK | MSG_DONTWAIT);
	return next.op == ABI_OPEN || next.op == ABI_CAPTURE || next.op == ABI_IMPAIR;
}

/* While it is postponed, the client's event is a timer with the same callback. */
static void wait_for(struct client *client, int fd, short what, const struct timeval *timeout)
{
	struct event *event = client->readable;

	event_del(event);
	event_assign(event, client->control->events, fd, what, event_get_callback(event), client);
	event_add(event, timeout);
}

bool postpone_if_stuck(struct client *client)
{
	if (has_stuck_worker(client) && needs_workers(client)) {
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
