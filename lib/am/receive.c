/* SPDX-License-Identifier: BSD-3-Clause */
/* Receiving: reassembling eager messages, and reading the payloads of rendezvous offers. */
#include <endian.h>
#include <stdlib.h>

#include "am/state.h"

/* Returns false, after saying so, if there is no handler. */
static bool deliver(const struct am_head *head, struct uroce_am_message message)
{
	const struct uroce_am *am = message.peer->am;

	if (head->id >= UROCE_AM_IDS || !am->handlers[head->id].call) {
		am_report(message.peer, head->id, -ENOSYS);
		return false;
	}
	message.id = head->id;
	message.header_size = head->header_size;
	message.length = head->length;
	am->handlers[head->id].call(am->handlers[head->id].context, &message);
	return true;
}

static void deliver_eager(struct uroce_am_peer *peer, const struct am_head *head,
			  const uint8_t *body)
{
	const struct uroce_am_message message = {
		.peer = peer, .header = body, .payload = body + am_padded(head->header_size)};

	if (deliver(head, message))
		return;
	peer->must_report = true;
	peer->unknown_id = head->id;
}

static bool may_start(const struct uroce_am_peer *peer, const struct am_head *head,
		      uint32_t max_length)
{
	return !peer->assembly.missing && head->header_size <= UROCE_AM_HEADER_MAX &&
	       head->length <= max_length;
}

int am_receive_eager(struct uroce_am_peer *peer, const struct am_head *head, const uint8_t *body,
		     uint32_t size)
{
	const uint32_t whole = am_padded(head->header_size) + head->length;
	struct am_assembly *assembly = &peer->assembly;

	if (!may_start(peer, head, UROCE_AM_EAGER_MAX) || size > whole)
		return -EPROTO;
	if (size == whole) {
		deliver_eager(peer, head, body);
		return 0;
	}
	if (assembly->capacity < whole) {
		free(assembly->bytes);
		assembly->bytes = malloc(whole);
		assembly->capacity = assembly->bytes ? whole : 0;
	}
	if (!assembly->bytes)
		return -ENOMEM;
	assembly->head = *head;
	assembly->filled = 0;
	assembly->missing = whole;
	return am_receive_more(peer, body, size);
}

int am_receive_more(struct uroce_am_peer *peer, const uint8_t *body, uint32_t size)
{
	struct am_assembly *assembly = &peer->assembly;

	if (!size || size > assembly->missing)
		return -EPROTO;
	memcpy(assembly->bytes + assembly->filled, body, size);
	assembly->filled += size;
	assembly->missing -= size;
	if (!assembly->missing)
		deliver_eager(peer, &assembly->head, assembly->bytes);
	return 0;
}

static void offer_free(struct uroce_am_offer *offer)
{
	if (offer->peer)
		offer->peer->offer_count--;
	LIST_REMOVE(offer, link);
	free(offer);
}

static void answer(struct uroce_am_offer *offer, enum am_verdict verdict)
{
	if (!offer->peer) {
		offer_free(offer);
		return;
	}
	offer->state = AM_OFFER_ANSWERING;
	offer->verdict = verdict;
	STAILQ_INSERT_TAIL(&offer->peer->answers, offer, queued);
	am_receive_pump(offer->peer);
}

int am_receive_offer(struct uroce_am_peer *peer, const struct am_head *head, const uint8_t *body,
		     uint32_t size)
{
	struct uroce_am_offer *offer;
	struct am_source source;

	if (!may_start(peer, head, LIMIT_MESSAGE) || peer->offer_count == AM_OFFERS_MAX ||
	    size != sizeof(source) + am_padded(head->header_size))
		return -EPROTO;
	offer = malloc(sizeof(*offer));
	if (!offer)
		return -ENOMEM;
	memcpy(&source, body, sizeof(source));
	*offer = (struct uroce_am_offer){
		.am = peer->am,
		.peer = peer,
		.token = head->token,
		.read = {.type = UROCE_READ,
			 .context = offer,
			 .length = head->length,
			 .remote_address = be64toh(source.address),
			 .remote_key = be32toh(source.key)},
	};
	LIST_INSERT_HEAD(&peer->offers, offer, link);
	peer->offer_count++;
	if (!deliver(head, (struct uroce_am_message){
				   .peer = peer, .header = body + sizeof(source), .offer = offer}))
		answer(offer, AM_UNKNOWN_ID);
	return 0;
}

static void fail_later(struct uroce_am_offer *offer, int status)
{
	offer->state = AM_OFFER_FAILED;
	offer->status = status;
	STAILQ_INSERT_TAIL(&offer->am->failed, offer, queued);
}

int uroce_am_receive(struct uroce_am_offer *offer, void *buffer, size_t size,
		     const struct uroce_region *region, uroce_am_done *done, void *context)
{
	int error;

	if (!done)
		return -EINVAL;
	offer->done = done;
	offer->context = context;
	if (!offer->peer || size < offer->read.length) {
		fail_later(offer, offer->peer ? -EMSGSIZE : offer->status);
		return 0;
	}
	error = am_ensure_registered(offer->am->device, &region, &offer->own_region, buffer,
				     offer->read.length, UROCE_LOCAL_WRITE);
	if (error)
		return error;
	offer->state = AM_OFFER_READING;
	offer->read.buffer = buffer;
	offer->read.region = region;
	STAILQ_INSERT_TAIL(&offer->peer->reads, offer, queued);
	am_receive_pump(offer->peer);
	return 0;
}

void uroce_am_decline(struct uroce_am_offer *offer)
{
	answer(offer, AM_DECLINED);
}

void am_receive_pump(struct uroce_am_peer *peer)
{
	struct uroce_am_offer *offer;

	while ((offer = STAILQ_FIRST(&peer->reads)) && uroce_post(peer->conn, &offer->read, 1) == 1)
		STAILQ_REMOVE_HEAD(&peer->reads, queued);
	while ((offer = STAILQ_FIRST(&peer->answers)) &&
	       am_frame_post_head(peer, (struct am_head){.kind = AM_ANSWER,
							 .verdict = offer->verdict,
							 .token = offer->token})) {
		STAILQ_REMOVE_HEAD(&peer->answers, queued);
		offer_free(offer);
	}
	if (peer->must_report)
		peer->must_report = !am_frame_post_head(
			peer, (struct am_head){.kind = AM_NO_HANDLER, .id = peer->unknown_id});
}

/* The answer goes first, so that it gets out even if `done` disconnects. */
static void finish(struct uroce_am_offer *offer, enum am_verdict verdict, int status)
{
	uroce_am_done *const done = offer->done;
	void *const context = offer->context;

	if (offer->own_region)
		uroce_deregister(offer->own_region);
	answer(offer, verdict);
	done(context, status);
}

void am_receive_on_read(struct uroce_am_offer *offer)
{
	finish(offer, AM_READ, 0);
}

/* An offer whose peer is still there can only have failed by its size. */
int am_receive_report_failures(struct uroce_am *am)
{
	struct uroce_am_offer *offer;
	int count = 0;

	for (; (offer = STAILQ_FIRST(&am->failed)); count++) {
		STAILQ_REMOVE_HEAD(&am->failed, queued);
		finish(offer, AM_TOO_LARGE, offer->status);
	}
	return count;
}

void am_receive_cancel_all(struct uroce_am_peer *peer, int status)
{
	for (struct uroce_am_offer *offer = LIST_FIRST(&peer->offers), *next; offer; offer = next) {
		next = LIST_NEXT(offer, link);
		LIST_REMOVE(offer, link);
		LIST_INSERT_HEAD(&peer->am->orphans, offer, link);
		offer->peer = NULL;
		if (offer->state == AM_OFFER_HELD)
			offer->status = status;
		else if (offer->state == AM_OFFER_READING)
			fail_later(offer, status);
		else if (offer->state == AM_OFFER_ANSWERING)
			offer_free(offer);
	}
	am_receive_report_failures(peer->am);
}
