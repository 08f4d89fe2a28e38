/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One direction of a connection, as the capture shows it: one end's messages, and the other's
 * responses. A relative PSN counts from the stream's first.
 */
#pragma once

#include <infiniband/verbs.h>

#include "playback/learn/record.h"
#include "wire/psn.h"

struct message {
	const struct record *first;
	const struct record *last; /* NULL if the capture lacks its end */
	uint32_t rel_psn;
	uint32_t psns; /* that the capture accounts for */
	uint32_t length;
	uint8_t *data; /* as sent, or as the READ or the atomic returned it */
	bool ends;     /* the capture shows how, and `status` says it */
	enum ibv_wc_status status;
};

/* All that the capture holds about one PSN. */
struct slot {
	const struct message *message;
	const struct record *request;	   /* its first copy */
	const struct record *last_request; /* and its last */
	const struct record *response;	   /* the same for a response with data */
	const struct record *last_response;
	const struct record *sequence_nak; /* the last of each kind */
	const struct record *rnr_nak;
	uint32_t copies;
	uint32_t rnr_naks;
};

struct stream {
	uint8_t from; /* the requester's end */
	uint32_t first_psn;
	uint32_t psns;	    /* that belong to messages, with no hole */
	uint32_t covered;   /* how many of those the responses acknowledge */
	struct slot *slots; /* one more than `psns` */
	struct message *messages;
	uint32_t message_count;
	uint32_t responses;

	const struct record *refusal; /* the NAK that ended the connection */
	const struct record *stray;   /* the first request that follows from none before it */
	uint32_t first_msn;	      /* not 0 if the capture starts mid-connection */
	bool msn_stands_still;	      /* the responder gives no credits and counts no messages */
	bool unacknowledged;	      /* every request was sent again, and none was answered */
};

struct stream_terms {
	uint8_t from;
	uint32_t mtu;
	bool reliable;
	bool psn_agreed; /* by the connection managers */
	uint32_t first_psn;
};

/*
 * Also sets `stale`, and the `turn` of responses. Returns 0, -ENOMEM, or -EMSGSIZE if the messages
 * are far longer than what the capture holds of them.
 */
int stream_learn(struct stream *stream, const struct records *script,
		 const struct stream_terms *terms);
void stream_free(struct stream *stream);

static inline bool stream_has_request(const struct stream *stream, const struct record *record)
{
	return record->from == stream->from && record_is_request(record) && !record->stale;
}

static inline bool stream_has_response(const struct stream *stream, const struct record *record)
{
	return record->from != stream->from && record_is_response(record) && !record->stale;
}

static inline uint32_t stream_rel_psn(const struct stream *stream, const struct record *record)
{
	return psn_distance(stream->first_psn, record->packet.headers.psn);
}

/* NULL beyond the PSN that follows the messages. */
static inline struct slot *stream_slot(const struct stream *stream, const struct record *record)
{
	const uint32_t rel_psn = stream_rel_psn(stream, record);

	return rel_psn <= stream->psns ? &stream->slots[rel_psn] : NULL;
}

/* How many PSNs a response acknowledges: a NAK, only those before its own. */
static inline uint32_t stream_reach(const struct stream *stream, const struct record *response)
{
	return stream_rel_psn(stream, response) + !record_nak(response);
}

/* How many messages lie wholly within the first `psns`. */
uint32_t stream_messages_within(const struct stream *stream, uint32_t psns);

static inline uint32_t message_traits(const struct message *message)
{
	return message->first->packet.traits;
}

/* The packet that carries the immediate data, the key to invalidate and the solicited bit. */
static inline const struct packet *message_end(const struct message *message)
{
	return &(message->last ? message->last : message->first)->packet;
}
