/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects behind <uroce/am.h>. */
#pragma once

#include "am/protocol.h"
#include "api/native.h"
#include "uroce/am.h"

/* The context of a SEND that asks for an event: what the event releases. Either may be NULL. */
struct am_send_context {
	struct am_buffer *buffer;
	struct am_send *send;
};

/* AM_FRAME_MAX bytes that the engine maps. */
struct am_buffer {
	struct am_send_context send_context;
	uint8_t *bytes;
	struct uroce_region *region;
	SLIST_ENTRY(am_buffer) link;
};

/* It grows on demand, and the buffer that was used last is used next. */
struct am_pool {
	SLIST_HEAD(, am_buffer) free;
	SLIST_HEAD(, am_slab) slabs;
};

/* A message with a `done`, until that is called. */
struct am_send {
	struct am_send_context send_context;
	struct uroce_am_request request; /* with its protocol decided */
	struct uroce_region *own_region;
	uint32_t sent; /* bytes of an eager payload */
	TAILQ_ENTRY(am_send) link;
	uint8_t header[];
};

enum am_offer_state {
	AM_OFFER_HELD,	    /* by the program */
	AM_OFFER_READING,   /* in its peer's `reads`, and then in the send queue */
	AM_OFFER_FAILED,    /* in `failed`, until `done` can be called */
	AM_OFFER_ANSWERING, /* in its peer's `answers` */
};

struct uroce_am_offer {
	struct uroce_am *am;
	struct uroce_am_peer *peer; /* NULL once that has closed */
	enum am_offer_state state;
	enum am_verdict verdict;
	int status;
	uint32_t token;
	struct uroce_request read;
	struct uroce_region *own_region;
	uroce_am_done *done;
	void *context;
	LIST_ENTRY(uroce_am_offer) link;
	STAILQ_ENTRY(uroce_am_offer) queued;
};

STAILQ_HEAD(am_offer_queue, uroce_am_offer);

/* An eager message of several frames: its padded header, then its payload. */
struct am_assembly {
	struct am_head head;
	uint8_t *bytes;
	uint32_t capacity;
	uint32_t filled;
	uint32_t missing;
};

enum am_peer_state {
	AM_PEER_CONNECTING,
	AM_PEER_OPEN,
	AM_PEER_LEAVING, /* a last probe is to be posted */
	AM_PEER_LEFT,	 /* it has been, and its completion ends the connection */
	AM_PEER_ENDING,
};

struct uroce_am_peer {
	struct uroce_am *am;
	struct uroce_conn *conn;
	enum am_peer_state state;
	int status; /* why we ended it */
	void *context;
	bool was_active; /* since the last tick */

	uint32_t window;       /* all the credits that it gives us */
	uint32_t credits;      /* those that we have now */
	uint32_t credits_owed; /* credits that it has used, and we have yet to return */
	uint32_t quiet;	       /* frames since the last that asked for an event */

	uint32_t send_count;
	uint32_t next_token;
	TAILQ_HEAD(, am_send) waiting;
	TAILQ_HEAD(, am_send) posted;
	struct am_send *offered[AM_OFFERS_MAX];

	bool must_report; /* that a message for `unknown_id` had no handler */
	uint16_t unknown_id;
	struct am_assembly assembly;
	uint32_t offer_count;
	LIST_HEAD(, uroce_am_offer) offers;
	struct am_offer_queue reads;
	struct am_offer_queue answers;

	LIST_ENTRY(uroce_am_peer) link;
};

struct uroce_am {
	struct uroce *device;
	struct uroce_am_options options;
	bool in_callbacks;
	bool closing;
	struct am_pool pool;
	uint32_t receive_buffers;
	uint32_t peer_count;
	LIST_HEAD(, uroce_am_peer) peers;
	LIST_HEAD(, uroce_am_offer) orphans;
	struct am_offer_queue failed;
	struct {
		uroce_am_handler *call;
		void *context;
	} handlers[UROCE_AM_IDS];
};

/* pool.c. The memory itself goes with the device. */
int am_pool_take(struct am_pool *pool, struct uroce *device, struct am_buffer **buffer);
void am_pool_fini(struct am_pool *pool);

static inline void am_pool_give(struct am_pool *pool, struct am_buffer *buffer)
{
	SLIST_INSERT_HEAD(&pool->free, buffer, link);
}

int am_post_receive(struct uroce_am *am, struct am_buffer *buffer);

/* Checks the program's region or, if it gave none, registers the range as `*own`. */
int am_ensure_registered(struct uroce *device, const struct uroce_region **region,
			 struct uroce_region **own, const void *buffer, size_t length,
			 unsigned int access);

/* peer.c */
void am_peer_accept(struct uroce_am *am, struct uroce_conn *conn);
void am_peer_connected(struct uroce_am_peer *peer);
void am_peer_tick(struct uroce_am_peer *peer);

/* Hands everything back, and frees the peer. Its QP must have stopped. */
void am_peer_closed(struct uroce_am_peer *peer, int status);

/* Posts all that can be posted. It runs no callback. */
void am_peer_pump(struct uroce_am_peer *peer);

/* frame.c. These return false if the frame must wait. */

/* The parts that follow a head. Each but the payload is padded. */
struct am_body {
	const struct am_source *source;
	const void *header;
	uint32_t header_size;
	const void *payload;
	uint32_t length;
};

/* `finishes` is NULL, or the message that is done when this frame is acknowledged. */
bool am_frame_post(struct uroce_am_peer *peer, struct am_head head, const struct am_body *body,
		   struct am_send *finishes);
bool am_frame_post_head(struct uroce_am_peer *peer, struct am_head head);

/* send.c */
void am_send_pump(struct uroce_am_peer *peer);
void am_send_on_event(struct uroce_am_peer *peer, const struct uroce_event *event);
int am_send_on_answer(struct uroce_am_peer *peer, const struct am_head *head);
void am_send_cancel_all(struct uroce_am_peer *peer, int status);

/* receive.c. The first three take what follows the head, and return 0 or why the peer must end. */
int am_receive_eager(struct uroce_am_peer *peer, const struct am_head *head, const uint8_t *body,
		     uint32_t size);
int am_receive_more(struct uroce_am_peer *peer, const uint8_t *body, uint32_t size);
int am_receive_offer(struct uroce_am_peer *peer, const struct am_head *head, const uint8_t *body,
		     uint32_t size);
void am_receive_pump(struct uroce_am_peer *peer);
void am_receive_on_read(struct uroce_am_offer *offer);
void am_receive_cancel_all(struct uroce_am_peer *peer, int status);

/* Calls `done` for each failed offer, and returns how many there were. */
int am_receive_report_failures(struct uroce_am *am);

static inline void am_report(struct uroce_am_peer *peer, unsigned int id, int status)
{
	const struct uroce_am_options *options = &peer->am->options;

	if (options->error)
		options->error(options->context, peer, id, status);
}

static inline void am_peer_fail(struct uroce_am_peer *peer, int status)
{
	if (peer->state == AM_PEER_ENDING)
		return;
	peer->state = AM_PEER_ENDING;
	peer->status = status;
	uroce_disconnect(peer->conn);
}
