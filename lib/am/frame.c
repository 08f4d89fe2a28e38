/* SPDX-License-Identifier: BSD-3-Clause */
/* Building a frame and posting it, for one credit. Callers give its head in host order. */

#include "am/state.h"

/* Room in the send queue comes back with an event, so one frame in so many asks for it. */
#define QUIET_MAX 16

static uint32_t frame_size(const struct am_body *body)
{
	return sizeof(struct am_head) + (body->source ? sizeof(*body->source) : 0) +
	       am_padded(body->header_size) + body->length;
}

static void build(uint8_t *frame, struct am_head head, const struct am_body *body)
{
	head = am_head_swapped(head);
	frame = mempcpy(frame, &head, sizeof(head));
	if (body->source)
		frame = mempcpy(frame, body->source, sizeof(*body->source));
	if (body->header_size) {
		const uint32_t padded = am_padded(body->header_size);

		memset(frame + padded - sizeof(uint64_t), 0, sizeof(uint64_t));
		memcpy(frame, body->header, body->header_size);
		frame += padded;
	}
	if (body->length)
		memcpy(frame, body->payload, body->length);
}

static bool post_inline(struct uroce_am_peer *peer, struct am_head head, const struct am_body *body,
			struct am_send *finishes)
{
	const bool quiet = !finishes && peer->quiet < QUIET_MAX;
	uint8_t frame[UROCE_INLINE_MAX];
	const struct uroce_request request = {
		.type = UROCE_SEND,
		.flags = UROCE_INLINE | (quiet ? UROCE_QUIET : 0),
		.context = finishes ? &finishes->send_context : NULL,
		.buffer = frame,
		.length = frame_size(body),
	};

	build(frame, head, body);
	if (uroce_post(peer->conn, &request, 1) != 1)
		return false;
	peer->quiet = quiet ? peer->quiet + 1 : 0;
	return true;
}

static bool post_buffer(struct uroce_am_peer *peer, struct am_head head, const struct am_body *body,
			struct am_send *finishes)
{
	struct uroce_request request = {.type = UROCE_SEND, .length = frame_size(body)};
	struct uroce_am *am = peer->am;
	struct am_buffer *buffer;
	const int error = am_pool_take(&am->pool, am->device, &buffer);

	if (error) {
		am_peer_fail(peer, error);
		return false;
	}
	build(buffer->bytes, head, body);
	buffer->send_context.send = finishes;
	request.context = &buffer->send_context;
	request.buffer = buffer->bytes;
	request.region = buffer->region;
	if (uroce_post(peer->conn, &request, 1) != 1) {
		am_pool_give(&am->pool, buffer);
		return false;
	}
	peer->quiet = 0;
	return true;
}

bool am_frame_post(struct uroce_am_peer *peer, struct am_head head, const struct am_body *body,
		   struct am_send *finishes)
{
	const uint32_t cost = head.kind != AM_CREDITS;

	head.credits = (uint16_t)peer->credits_owed;
	if (peer->credits < cost ||
	    !(frame_size(body) <= UROCE_INLINE_MAX ? post_inline(peer, head, body, finishes)
						   : post_buffer(peer, head, body, finishes)))
		return false;
	peer->credits -= cost;
	peer->credits_owed = 0;
	return true;
}

bool am_frame_post_head(struct uroce_am_peer *peer, struct am_head head)
{
	static const struct am_body nothing;

	return am_frame_post(peer, head, &nothing, NULL);
}
