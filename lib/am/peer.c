/* SPDX-License-Identifier: BSD-3-Clause */
/* Connecting, probing and closing a peer. */
#include <endian.h>
#include <stdlib.h>

#include "am/state.h"

/* Receive buffers are shared through the SRQ, and those of a closed peer serve the next. */
static int provide_buffers(struct uroce_am *am, uint32_t peers)
{
	while (am->receive_buffers < peers * (am->options.credits + AM_SPARE_BUFFERS)) {
		struct am_buffer *buffer;
		int error = native_reserve_completions(am->device, 1);

		if (!error)
			error = am_pool_take(&am->pool, am->device, &buffer);
		if (!error)
			error = am_post_receive(am, buffer);
		if (error)
			return error;
		am->receive_buffers++;
	}
	return 0;
}

/* Accepts `caller` or, if that is NULL, connects. */
static int start(struct uroce_am_peer *peer, struct uroce_conn *caller, const char *host,
		 uint16_t port)
{
	const struct uroce_am *am = peer->am;
	const struct am_greeting greeting = {htobe32(AM_MAGIC), htobe32(am->options.credits)};
	const struct uroce_conn_options options = {
		.context = peer,
		.greeting = &greeting,
		.greeting_size = sizeof(greeting),
		.timeout_ms = am->options.timeout_ms,
	};

	peer->conn = caller;
	return caller ? uroce_accept(caller, &options)
		      : uroce_connect(am->device, host, port, &options, &peer->conn);
}

static int add_peer(struct uroce_am *am, struct uroce_conn *caller, const char *host, uint16_t port,
		    struct uroce_am_peer **result)
{
	struct uroce_am_peer *peer;
	int error;

	if (am->peer_count == am->options.max_peers)
		return -ENOSPC;
	error = provide_buffers(am, am->peer_count + 1);
	if (error)
		return error;
	peer = calloc(1, sizeof(*peer));
	if (!peer)
		return -ENOMEM;
	peer->am = am;
	TAILQ_INIT(&peer->waiting);
	TAILQ_INIT(&peer->posted);
	STAILQ_INIT(&peer->reads);
	STAILQ_INIT(&peer->answers);
	error = start(peer, caller, host, port);
	if (error) {
		free(peer);
		return error;
	}
	LIST_INSERT_HEAD(&am->peers, peer, link);
	am->peer_count++;
	*result = peer;
	return 0;
}

int uroce_am_connect(struct uroce_am *am, const char *host, uint16_t port,
		     struct uroce_am_peer **peer)
{
	return am->closing ? -ECANCELED : add_peer(am, NULL, host, port, peer);
}

/* 0 unless it speaks this protocol. */
static uint32_t credits_given_by(const struct uroce_conn *conn)
{
	struct am_greeting greeting;
	uint32_t credits;

	memcpy(&greeting, uroce_greeting(conn), sizeof(greeting));
	credits = be32toh(greeting.credits);
	if (be32toh(greeting.magic) != AM_MAGIC)
		return 0;
	return credits >= AM_CREDITS_MIN && credits <= AM_CREDITS_MAX ? credits : 0;
}

void am_peer_accept(struct uroce_am *am, struct uroce_conn *conn)
{
	struct uroce_am_peer *peer;

	if (!credits_given_by(conn) || add_peer(am, conn, NULL, 0, &peer))
		uroce_disconnect(conn);
}

void am_peer_connected(struct uroce_am_peer *peer)
{
	const struct uroce_am_options *options = &peer->am->options;

	if (peer->state != AM_PEER_CONNECTING)
		return;
	peer->window = credits_given_by(peer->conn);
	if (!peer->window) {
		am_peer_fail(peer, -EPROTO);
		return;
	}
	peer->credits = peer->window;
	peer->state = AM_PEER_OPEN;
	am_send_pump(peer);
	if (options->connected)
		options->connected(options->context, peer);
}

/* An empty WRITE, which the peer's transport acknowledges with no buffer and no credit. */
static bool probe(struct uroce_am_peer *peer, void *context)
{
	const struct uroce_request request = {.type = UROCE_WRITE, .context = context};

	return uroce_post(peer->conn, &request, 1) == 1;
}

/* A dead peer shows only when a request to it times out, so a quiet one is probed. */
void am_peer_tick(struct uroce_am_peer *peer)
{
	if (!peer->was_active) {
		probe(peer, NULL);
		if (!peer->assembly.missing) {
			free(peer->assembly.bytes);
			peer->assembly = (struct am_assembly){0};
		}
	}
	peer->was_active = false;
}

void am_peer_pump(struct uroce_am_peer *peer)
{
	am_receive_pump(peer);
	am_send_pump(peer);
	if (peer->credits_owed >= am_credit_batch(peer->am->options.credits))
		am_frame_post_head(peer, (struct am_head){.kind = AM_CREDITS});
	if (peer->state == AM_PEER_LEAVING && probe(peer, peer))
		peer->state = AM_PEER_LEFT;
}

void uroce_am_disconnect(struct uroce_am_peer *peer)
{
	if (peer->state == AM_PEER_CONNECTING) {
		am_peer_fail(peer, 0);
	} else if (peer->state == AM_PEER_OPEN) {
		peer->state = AM_PEER_LEAVING;
		am_peer_pump(peer);
	}
}

void am_peer_closed(struct uroce_am_peer *peer, int status)
{
	struct uroce_am *am = peer->am;

	/* A reset is no error if this end was disconnecting too. */
	if (status == -ECONNRESET && peer->state > AM_PEER_OPEN)
		status = 0;
	if (peer->status)
		status = peer->status;
	peer->state = AM_PEER_ENDING;
	am_receive_cancel_all(peer, status ? status : -ECANCELED);
	am_send_cancel_all(peer, status ? status : -ECANCELED);
	LIST_REMOVE(peer, link);
	am->peer_count--;
	if (am->options.closed)
		am->options.closed(am->options.context, peer, status);
	free(peer->assembly.bytes);
	free(peer);
}

void uroce_am_set_context(struct uroce_am_peer *peer, void *context)
{
	peer->context = context;
}

void *uroce_am_context(const struct uroce_am_peer *peer)
{
	return peer->context;
}

const struct sockaddr *uroce_am_peer_address(const struct uroce_am_peer *peer)
{
	return uroce_peer_address(peer->conn);
}
