/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce bench: the server, which serves one client. */
#include <endian.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "end.h"

/* What a run may take beyond the time that it asked for, to verify and to drain its queue. */
#define GRACE_SECONDS 30

struct peer {
	char name[NI_MAXHOST];
	uint32_t size;
	uint32_t seconds;
	bool finished;
};

static int expect_send(struct bench_end *end, const struct peer *peer)
{
	const struct uroce_request receive = {.type = UROCE_RECEIVE,
					      .buffer = end->memory,
					      .region = end->region,
					      .length = peer->size};

	return bench_post(end, &receive);
}

static int send_reply(const struct bench_end *end, struct uroce_conn *conn)
{
	const struct bench_reply reply = {
		.magic = htobe64(BENCH_MAGIC),
		.max_size = htobe32(end->options->max_size),
		.max_seconds = htobe32(end->options->max_seconds),
		.address = htobe64((uintptr_t)end->memory),
		.key = htobe64(end->region ? uroce_key(end->region) : 0),
	};
	const struct uroce_conn_options options = {
		.greeting = &reply,
		.greeting_size = sizeof(reply),
		.timeout_ms = (uint32_t)(end->options->timeout * 1e3),
	};

	return uroce_accept(conn, &options);
}

/* Sets `end->conn` if the caller is let in. */
static int handle_request(struct bench_end *end, struct uroce_conn *conn, struct peer *peer)
{
	struct bench_request request;
	int error;

	memcpy(&request, uroce_greeting(conn), sizeof(request));
	*peer = (struct peer){.size = be32toh(request.size), .seconds = be32toh(request.seconds)};
	getnameinfo(uroce_peer_address(conn), sizeof(struct sockaddr_in6), peer->name,
		    sizeof(peer->name), NULL, 0, NI_NUMERICHOST);
	if (be64toh(request.magic) != BENCH_MAGIC || peer->size == 0) {
		uroce_disconnect(conn);
		return cli_fail(0, "refused %s, which is no `uroce bench` of this version",
				peer->name);
	}
	if (peer->size > end->options->max_size || peer->seconds > end->options->max_seconds) {
		cli_fail(0, "refused %s, which asks for %u bytes and %u s", peer->name, peer->size,
			 peer->seconds);
		/*
		 * A rejection can't carry the limits, so the client is accepted and then dropped.
		 */
		send_reply(end, conn);
		return 0;
	}
	error = bench_take_memory(end, peer->size, request.use_heap,
				  UROCE_REMOTE_READ | UROCE_REMOTE_WRITE);
	if (error)
		return error;
	end->conn = conn;
	error = send_reply(end, conn);
	return error ? error : expect_send(end, peer);
}

static int await_client(struct bench_end *end, struct peer *peer)
{
	const double deadline = cli_now() + end->options->wait;
	struct uroce_event event;
	int error = 0;

	while (!error && !end->conn) {
		error = bench_next_event(end, &event, deadline - cli_now());
		if (!error && event.type == UROCE_CALLING)
			error = handle_request(end, event.conn, peer);
		else if (!error && event.type == UROCE_CONNECTED)
			uroce_disconnect(event.conn);
	}
	return error;
}

static int on_event(struct bench_end *end, struct peer *peer, const struct uroce_event *event)
{
	int error;

	if (event->conn != end->conn) {
		if (event->type != UROCE_CLOSED)
			uroce_disconnect(event->conn);
		return 0;
	}
	if (event->status || event->type != UROCE_RECEIVE)
		return event->status;
	peer->finished = event->flags & UROCE_IMMEDIATE;
	if (peer->finished)
		return 0;
	/* One buffer does for both, since the next SEND comes only once the echo has arrived. */
	error = expect_send(end, peer);
	return error ? error : bench_send(end, event->length);
}

static int serve(struct bench_end *end, struct peer *peer)
{
	/* WRITEs and READs give this end no events. An empty WRITE shows whether the peer lives. */
	static const struct uroce_request probe = {.type = UROCE_WRITE};
	const double deadline = cli_now() + peer->seconds + GRACE_SECONDS;
	struct uroce_event event;
	int error = 0;

	while (!error) {
		if (cli_now() > deadline)
			return cli_fail(EXIT_FAILURE, "%s has overrun the %u s that it asked for",
					peer->name, peer->seconds);
		error = bench_next_event(end, &event, end->options->timeout / 4);
		if (error == -ETIME)
			error = bench_post(end, &probe);
		else if (!error)
			error = on_event(end, peer, &event);
		/* The connection has not begun or has just ended, and an event will tell. */
		if (error == -ENOTCONN)
			error = 0;
	}
	return peer->finished ? EXIT_SUCCESS : bench_broke(peer->name, error);
}

int bench_run_server(struct bench_end *end)
{
	const struct bench_options *options = end->options;
	struct uroce_listener *listener;
	struct peer peer = {0};
	int error = uroce_listen(end->uroce, NULL, options->port, &listener);

	if (error)
		return cli_fail(EXIT_FAILURE, "cannot wait on port %" PRIu64 ": %s", options->port,
				error == -EADDRINUSE ? "it is taken; choose another with --cm-port"
						     : strerror(-error));
	printf("Waiting on port %" PRIu64 ". At the other end, run `uroce bench ADDRESS`.\n",
	       options->port);
	fflush(stdout);
	error = await_client(end, &peer);
	uroce_unlisten(listener);
	if (error == -ETIME)
		return cli_fail(EXIT_FAILURE, "no peer came within %g s: --wait allows longer",
				options->wait);
	if (error)
		return bench_broke(peer.name[0] ? peer.name : "the peer", error);
	printf("Serving %s, which gets the results.\n", peer.name);
	fflush(stdout);
	return serve(end, &peer);
}
