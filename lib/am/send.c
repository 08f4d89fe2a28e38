/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending: eager frames or a rendezvous offer, and then the `done` callback. */
#include <endian.h>
#include <stdlib.h>
#include <sys/param.h>

#include "am/state.h"

#define UNFINISHED_MAX 1024

_Static_assert(sizeof(struct am_head) + UROCE_AM_HEADER_MAX + UROCE_AM_COPY_MAX <= AM_FRAME_MAX,
	       "a message without `done` is one frame");

static struct am_head head_of(const struct uroce_am_request *request, enum am_kind kind)
{
	return (struct am_head){.kind = kind,
				.id = (uint16_t)request->id,
				.header_size = (uint16_t)request->header_size,
				.length = (uint32_t)request->length};
}

/* The frame that goes on after `sent` bytes of the payload. */
static struct am_body eager_body(const struct uroce_am_request *request, uint32_t sent)
{
	const uint32_t header_size = sent ? 0 : (uint32_t)request->header_size;

	return (struct am_body){
		.header = request->header,
		.header_size = header_size,
		.payload = sent ? (const uint8_t *)request->payload + sent : request->payload,
		.length = MIN(request->length - sent,
			      AM_FRAME_MAX - sizeof(struct am_head) - am_padded(header_size)),
	};
}

/* Returns whether all of it has left. */
static bool post_eager(struct uroce_am_peer *peer, struct am_send *send)
{
	const struct uroce_am_request *request = &send->request;

	do {
		const struct am_body body = eager_body(request, send->sent);
		const bool last = send->sent + body.length == request->length;

		if (!am_frame_post(peer, head_of(request, send->sent ? AM_MORE : AM_EAGER), &body,
				   last ? send : NULL))
			return false;
		send->sent += body.length;
	} while (send->sent < request->length);
	return true;
}

static bool find_token(struct uroce_am_peer *peer)
{
	for (int tried = 0; tried < AM_OFFERS_MAX; tried++) {
		if (!peer->offered[peer->next_token])
			return true;
		peer->next_token = (peer->next_token + 1) % AM_OFFERS_MAX;
	}
	return false;
}

static bool post_offer(struct uroce_am_peer *peer, struct am_send *send)
{
	const struct uroce_am_request *request = &send->request;
	const struct am_source source = {
		.address = htobe64((uintptr_t)request->payload),
		.key = request->length ? htobe32(uroce_key(request->region)) : 0,
	};
	const struct am_body body = {.source = &source,
				     .header = request->header,
				     .header_size = (uint32_t)request->header_size};
	struct am_head head = head_of(request, AM_OFFER);

	if (!find_token(peer))
		return false;
	head.token = peer->next_token;
	if (!am_frame_post(peer, head, &body, NULL))
		return false;
	peer->offered[head.token] = send;
	return true;
}

void am_send_pump(struct uroce_am_peer *peer)
{
	struct am_send *send;

	while (peer->state == AM_PEER_OPEN && (send = TAILQ_FIRST(&peer->waiting)) &&
	       (send->request.protocol == UROCE_AM_EAGER ? post_eager(peer, send)
							 : post_offer(peer, send))) {
		TAILQ_REMOVE(&peer->waiting, send, link);
		TAILQ_INSERT_TAIL(&peer->posted, send, link);
	}
}

static int send_now(struct uroce_am_peer *peer, const struct uroce_am_request *request)
{
	const struct am_body body = eager_body(request, 0);

	if (request->protocol == UROCE_AM_RENDEZVOUS)
		return -EINVAL;
	if (request->length > UROCE_AM_COPY_MAX)
		return -EMSGSIZE;
	return TAILQ_EMPTY(&peer->waiting) &&
			       am_frame_post(peer, head_of(request, AM_EAGER), &body, NULL)
		       ? 0
		       : -EAGAIN;
}

static int enqueue(struct uroce_am_peer *peer, const struct uroce_am_request *request, bool eager)
{
	struct am_send *send = malloc(sizeof(*send) + request->header_size);
	int error = 0;

	if (!send)
		return -ENOMEM;
	*send = (struct am_send){.send_context.send = send, .request = *request};
	send->request.protocol = eager ? UROCE_AM_EAGER : UROCE_AM_RENDEZVOUS;
	send->request.header = send->header;
	if (request->header_size)
		memcpy(send->header, request->header, request->header_size);
	if (!eager)
		error = am_ensure_registered(peer->am->device, &send->request.region,
					     &send->own_region, request->payload, request->length,
					     UROCE_REMOTE_READ);
	if (error) {
		free(send);
		return error;
	}
	peer->send_count++;
	TAILQ_INSERT_TAIL(&peer->waiting, send, link);
	am_send_pump(peer);
	return 0;
}

int uroce_am_send(struct uroce_am_peer *peer, const struct uroce_am_request *request)
{
	const bool eager = request->protocol == UROCE_AM_BY_SIZE
				   ? request->length < peer->am->options.threshold
				   : request->protocol == UROCE_AM_EAGER;

	if (request->id >= UROCE_AM_IDS || request->protocol > UROCE_AM_RENDEZVOUS ||
	    !NATIVE_RESERVED_IS_ZERO(request))
		return -EINVAL;
	if (request->header_size > UROCE_AM_HEADER_MAX ||
	    request->length > (eager ? UROCE_AM_EAGER_MAX : LIMIT_MESSAGE))
		return -EMSGSIZE;
	if (peer->state > AM_PEER_OPEN)
		return -ENOTCONN;
	if (!request->done)
		return send_now(peer, request);
	return peer->send_count < UNFINISHED_MAX ? enqueue(peer, request, eager) : -EAGAIN;
}

static void finish(struct uroce_am_peer *peer, struct am_send *send, int status)
{
	TAILQ_REMOVE(&peer->posted, send, link);
	peer->send_count--;
	if (send->own_region)
		uroce_deregister(send->own_region);
	send->request.done(send->request.context, status);
	free(send);
}

/* A message that fails is left for am_send_cancel_all(), which knows the reason. */
void am_send_on_event(struct uroce_am_peer *peer, const struct uroce_event *event)
{
	const struct am_send_context *send_context = event->context;

	if (!send_context)
		return;
	if (send_context->buffer)
		am_pool_give(&peer->am->pool, send_context->buffer);
	if (send_context->send && !event->status)
		finish(peer, send_context->send, 0);
}

int am_send_on_answer(struct uroce_am_peer *peer, const struct am_head *head)
{
	static const int statuses[AM_VERDICTS] = {
		[AM_DECLINED] = -ECONNREFUSED,
		[AM_TOO_LARGE] = -EMSGSIZE,
		[AM_UNKNOWN_ID] = -ENXIO,
	};
	struct am_send *send = head->token < AM_OFFERS_MAX ? peer->offered[head->token] : NULL;

	if (!send || head->verdict >= AM_VERDICTS)
		return -EPROTO;
	peer->offered[head->token] = NULL;
	finish(peer, send, statuses[head->verdict]);
	return 0;
}

void am_send_cancel_all(struct uroce_am_peer *peer, int status)
{
	TAILQ_CONCAT(&peer->posted, &peer->waiting, link);
	for (struct am_send *send = TAILQ_FIRST(&peer->posted), *next; send; send = next) {
		next = TAILQ_NEXT(send, link);
		finish(peer, send, status);
	}
}
