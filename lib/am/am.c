/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing, and dispatching events and the frames that they bring. */
#include <stdlib.h>

#include "am/state.h"

#define DEFAULT_THRESHOLD (64 << 10)
#define DEFAULT_CREDITS 64
#define DEFAULT_PEERS 256
#define TICK_SECONDS 1

#if UINTPTR_MAX == UINT64_MAX
_Static_assert(sizeof(struct uroce_am_options) == 112 && sizeof(struct uroce_am_request) == 96,
	       "programs were built with these sizes");
#endif

static bool apply_defaults(struct uroce_am_options *options)
{
	uint32_t most_peers;

	if (!options->threshold)
		options->threshold = DEFAULT_THRESHOLD;
	if (!options->credits)
		options->credits = DEFAULT_CREDITS;
	if (options->credits < AM_CREDITS_MIN || options->credits > AM_CREDITS_MAX)
		return false;
	most_peers = LIMIT_WR / (options->credits + AM_SPARE_BUFFERS);
	if (!options->max_peers)
		options->max_peers = most_peers < DEFAULT_PEERS ? most_peers : DEFAULT_PEERS;
	return options->max_peers <= most_peers && options->threshold <= UROCE_AM_EAGER_MAX + 1 &&
	       NATIVE_RESERVED_IS_ZERO(options);
}

int uroce_am_open(const struct uroce_options *device, const struct uroce_am_options *options,
		  struct uroce_am **result)
{
	struct uroce_am *am = calloc(1, sizeof(*am));
	int error;

	if (!am)
		return -ENOMEM;
	if (options)
		am->options = *options;
	STAILQ_INIT(&am->failed);
	error = apply_defaults(&am->options) ? uroce_open(device, &am->device) : -EINVAL;
	if (!error)
		error = native_share_receives(am->device,
					      am->options.max_peers *
						      (am->options.credits + AM_SPARE_BUFFERS));
	if (!error)
		error = native_start_ticks(am->device, TICK_SECONDS);
	if (error)
		uroce_am_close(am);
	else
		*result = am;
	return error;
}

/* Every QP stops before the first callback, so none of them can start a transfer. */
static void abandon_peers(struct uroce_am *am, int status)
{
	struct uroce_am_peer *peer;

	am->closing = true;
	LIST_FOREACH(peer, &am->peers, link)
		am_peer_fail(peer, status);
	while ((peer = LIST_FIRST(&am->peers))) {
		/* Events that are still to come must not reach the freed peer. */
		peer->conn->context = NULL;
		am_peer_closed(peer, status);
	}
	am_receive_report_failures(am);
}

void uroce_am_close(struct uroce_am *am)
{
	if (!am)
		return;
	am->in_callbacks = true;
	abandon_peers(am, -ECANCELED);
	for (struct uroce_am_offer *offer = LIST_FIRST(&am->orphans), *next; offer; offer = next) {
		next = LIST_NEXT(offer, link);
		uroce_am_decline(offer);
	}
	uroce_close(am->device);
	am_pool_fini(&am->pool);
	free(am);
}

struct uroce *uroce_am_device(const struct uroce_am *am)
{
	return am->device;
}

int uroce_am_set_handler(struct uroce_am *am, unsigned int id, uroce_am_handler *handler,
			 void *context)
{
	if (id >= UROCE_AM_IDS)
		return -EINVAL;
	am->handlers[id].call = handler;
	am->handlers[id].context = context;
	return 0;
}

static int dispatch(struct uroce_am_peer *peer, const struct am_head *head, const uint8_t *body,
		    uint32_t size)
{
	switch (head->kind) {
	case AM_EAGER:
		return am_receive_eager(peer, head, body, size);
	case AM_MORE:
		return am_receive_more(peer, body, size);
	case AM_OFFER:
		return am_receive_offer(peer, head, body, size);
	case AM_ANSWER:
		return am_send_on_answer(peer, head);
	case AM_NO_HANDLER:
		am_report(peer, head->id, -ENXIO);
		return 0;
	default:
		return -EPROTO;
	}
}

/* Returns 0, or why the peer must end. */
static int on_frame(struct uroce_am_peer *peer, const uint8_t *frame, uint32_t size)
{
	struct am_head head;
	int error;

	if (size < sizeof(head))
		return -EPROTO;
	memcpy(&head, frame, sizeof(head));
	head = am_head_swapped(head);
	if (head.credits > peer->window - peer->credits)
		return -EPROTO;
	peer->credits += head.credits;
	if (head.kind == AM_CREDITS)
		return head.credits < am_credit_batch(peer->window) ? -EPROTO : 0;
	if (peer->credits_owed == peer->am->options.credits)
		return -EPROTO;
	error = dispatch(peer, &head, frame + sizeof(head), size - sizeof(head));
	/* Only now, or a handler that sends would return the credit for a buffer in use. */
	peer->credits_owed++;
	return error;
}

static void on_receive(struct uroce_am_peer *peer, const struct uroce_event *event)
{
	struct am_buffer *buffer = event->context;

	peer->was_active = true;
	if (!event->status && peer->state != AM_PEER_ENDING) {
		/* With an immediate it may be a WRITE, whose length is not that of the buffer. */
		const int error = event->flags & UROCE_IMMEDIATE
					  ? -EPROTO
					  : on_frame(peer, buffer->bytes, event->length);

		if (error)
			am_peer_fail(peer, error);
	}
	am_post_receive(peer->am, buffer);
}

static void on_peer_event(struct uroce_am_peer *peer, const struct uroce_event *event)
{
	switch (event->type) {
	case UROCE_RECEIVE:
		on_receive(peer, event);
		break;
	case UROCE_SEND:
		am_send_on_event(peer, event);
		break;
	case UROCE_READ:
		if (!event->status)
			am_receive_on_read(event->context);
		break;
	case UROCE_WRITE:
		/* Only the last probe has a context. */
		if (event->context)
			am_peer_fail(peer, 0);
		break;
	case UROCE_CONNECTED:
		am_peer_connected(peer);
		break;
	default:
		am_peer_closed(peer, event->status);
		return;
	}
	am_peer_pump(peer);
}

static void on_event(struct uroce_am *am, const struct uroce_event *event)
{
	struct uroce_am_peer *peer;

	if (event->type == NATIVE_TICK) {
		LIST_FOREACH(peer, &am->peers, link)
			am_peer_tick(peer);
	} else if (event->type == UROCE_CALLING) {
		am_peer_accept(am, event->conn);
	} else if ((peer = uroce_context(event->conn))) {
		on_peer_event(peer, event);
	}
}

int uroce_am_progress(struct uroce_am *am, int timeout_ms)
{
	struct uroce_event events[NATIVE_BURST];
	int count, failures;

	if (am->in_callbacks)
		return -EDEADLK;
	am->in_callbacks = true;
	count = uroce_poll(am->device, events, NATIVE_BURST,
			   STAILQ_EMPTY(&am->failed) ? timeout_ms : 0);
	for (int i = 0; i < count; i++)
		on_event(am, &events[i]);
	if (count == -CLIENT_GONE)
		abandon_peers(am, count);
	failures = am_receive_report_failures(am);
	am->in_callbacks = false;
	return count < 0 ? count : count + failures;
}

int uroce_am_arm(struct uroce_am *am)
{
	return STAILQ_EMPTY(&am->failed) ? uroce_arm(am->device) : -EAGAIN;
}
