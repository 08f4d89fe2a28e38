/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/learn/stream.h"

#include <errno.h>
#include <rte_common.h>
#include <stdlib.h>

#include "wire/aeth.h"
#include "wire/sack.h"

/* How many more PSNs than frames there may be: the rest of messages that were cut off. */
#define UNSEEN_PSNS_MAX 65536

struct learner {
	struct stream *stream;
	const struct records *script;
	const struct stream_terms *terms;
	uint32_t room; /* of `slots` */
};

static uint32_t packet_count(uint32_t length, uint32_t mtu)
{
	return length ? (length - 1) / mtu + 1 : 1;
}

/* Without a CM exchange the stream begins with the first whole message. */
static void find_start(const struct learner *learner)
{
	struct stream *stream = learner->stream;

	stream->first_psn = learner->terms->first_psn;
	if (learner->terms->psn_agreed)
		return;
	RECORDS_FOREACH(record, learner->script) {
		if (!stream_has_request(stream, record))
			continue;
		stream->first_psn = record->packet.headers.psn;
		if (record->packet.traits & IS_FIRST)
			return;
		record->stale = true;
	}
}

/* Enough for the longest run of PSNs that the requests could make up. */
static uint64_t count_psns(const struct learner *learner)
{
	uint64_t psns = 0;

	RECORDS_FOREACH(record, learner->script) {
		const struct packet *packet = &record->packet;
		uint32_t rel_psn;

		if (!stream_has_request(learner->stream, record))
			continue;
		rel_psn = stream_rel_psn(learner->stream, record);
		if (rel_psn < learner->script->count + UNSEEN_PSNS_MAX)
			psns = RTE_MAX(psns, (uint64_t)rel_psn +
						     (packet->traits & HAS_RETH
							      ? packet_count(packet->headers.length,
									     learner->terms->mtu)
							      : 1));
	}
	return psns;
}

static void file_response(struct stream *stream, struct slot *slot, const struct record *record)
{
	const uint8_t nak = record_nak(record);

	if (nak == AETH_NAK_SEQUENCE) {
		slot->sequence_nak = record;
	} else if (aeth_kind(nak) == AETH_RNR) {
		slot->rnr_nak = record;
		slot->rnr_naks++;
	} else if (nak) {
		stream->refusal = stream->refusal ? stream->refusal : record;
	} else if (record->packet.headers.opcode != OP_ACK) {
		slot->response = slot->response ? slot->response : record;
		slot->last_response = record;
	}
}

static void fill_slots(const struct learner *learner)
{
	struct stream *stream = learner->stream;

	RECORDS_FOREACH(record, learner->script) {
		const uint32_t rel_psn = stream_rel_psn(stream, record);
		struct slot *slot = rel_psn < learner->room ? &stream->slots[rel_psn] : NULL;

		if (slot && stream_has_request(stream, record)) {
			slot->request = slot->request ? slot->request : record;
			slot->last_request = record;
			slot->copies++;
		} else if (slot && stream_has_response(stream, record)) {
			file_response(stream, slot, record);
		}
	}
}

static bool continues(const struct message *message, const struct record *request)
{
	return request && !(request->packet.traits & IS_FIRST) &&
	       (request->packet.traits & message_traits(message) & (IS_SEND | IS_WRITE));
}

static void measure(struct message *message, const struct slot *slots, uint32_t mtu)
{
	const struct packet *first = &message->first->packet;
	const struct record *latest = message->first;

	message->psns = 1;
	message->length = first->payload_len;
	while (!(latest->packet.traits & IS_LAST) &&
	       continues(message, slots[message->psns].request)) {
		latest = slots[message->psns++].request;
		message->length += latest->packet.payload_len;
	}
	message->last = latest->packet.traits & IS_LAST ? latest : NULL;

	if (first->traits & HAS_RETH)
		message->length = first->headers.length;
	else if (first->traits & IS_ATOMIC)
		message->length = sizeof(uint64_t);
	else if (!message->last)
		message->length++; /* so that no packet that we know of becomes the last */
	if (first->traits & IS_READ)
		message->psns = packet_count(message->length, mtu);
}

static void gather(struct message *message, const struct slot *slots, uint32_t mtu)
{
	const bool returned = message_traits(message) & (IS_READ | IS_ATOMIC);

	for (uint32_t i = 0, at = 0; i < message->psns && at < message->length; i++) {
		const struct record *source = returned ? slots[i].response : slots[i].request;
		const uint32_t len = source ? source->packet.payload_len : 0;

		if (source && (source->packet.traits & HAS_ATOMIC_ACK_ETH))
			memcpy(message->data + at, &source->packet.headers.operand,
			       RTE_MIN(sizeof(uint64_t), (size_t)(message->length - at)));
		else if (len)
			memcpy(message->data + at, source->packet.payload,
			       RTE_MIN(len, message->length - at));
		at += returned ? mtu : len;
	}
}

static int assemble(const struct learner *learner)
{
	struct stream *stream = learner->stream;

	for (;;) {
		struct slot *slots = &stream->slots[stream->psns];
		struct message *message = &stream->messages[stream->message_count];

		if (!slots->request || !(slots->request->packet.traits & IS_FIRST))
			return 0;
		*message = (struct message){.first = slots->request, .rel_psn = stream->psns};
		measure(message, slots, learner->terms->mtu);
		message->data = calloc(1, (size_t)message->length + 1);
		if (!message->data)
			return -ENOMEM;
		gather(message, slots, learner->terms->mtu);
		for (uint32_t i = 0; i < message->psns; i++)
			slots[i].message = message;
		stream->message_count++;
		stream->psns += message->psns;
		if (!message->last)
			return 0;
	}
}

uint32_t stream_messages_within(const struct stream *stream, uint32_t psns)
{
	const struct message *message = psns ? stream->slots[psns - 1].message : NULL;

	if (!message)
		return 0;
	return (uint32_t)(message - stream->messages) +
	       (message->last && message->rel_psn + message->psns == psns);
}

static bool answers_a_message(const struct stream *stream, const struct record *record)
{
	return stream_has_response(stream, record) && stream->message_count &&
	       stream_reach(stream, record) <= stream->psns;
}

/* The first response to a READ may or may not count it. */
static bool tells_msn(const struct record *response)
{
	return (response->packet.traits & HAS_AETH) && !is_sack(&response->packet.headers) &&
	       response->packet.headers.opcode != OP_READ_RESPONSE_FIRST;
}

static void learn_msn(const struct learner *learner)
{
	struct stream *stream = learner->stream;
	const struct record *first = NULL;
	bool moves = false;
	bool should_move = false;

	RECORDS_FOREACH(record, learner->script) {
		const struct headers *headers = &record->packet.headers;
		uint32_t done;

		if (!answers_a_message(stream, record) || !tells_msn(record))
			continue;
		done = stream_messages_within(stream, stream_reach(stream, record));
		if (!first && !learner->terms->psn_agreed)
			stream->first_msn = (headers->msn - done) & MSN_MASK;
		first = first ? first : record;
		should_move |= done != stream_messages_within(stream, stream_reach(stream, first));
		moves |= headers->msn != first->packet.headers.msn ||
			 headers->syndrome != AETH_ACK_NO_CREDITS;
	}
	stream->msn_stands_still = should_move && !moves;
}

/* A capture keeps the order of each direction, but may show an answer before its request. */
static void learn_responses(const struct learner *learner)
{
	struct stream *stream = learner->stream;
	uint64_t turn = 0;

	RECORDS_FOREACH(record, learner->script) {
		if (answers_a_message(stream, record)) {
			const struct slot *slot = stream_slot(stream, record);
			const struct message *message = slot->message;

			if (message)
				turn = RTE_MAX(turn, 1 + (message_traits(message) & IS_READ
								  ? message->first
								  : slot->request)
								     ->turn);
			stream->covered = RTE_MAX(stream->covered, stream_reach(stream, record));
			stream->responses++;
		}
		if (stream_has_response(stream, record)) {
			turn = RTE_MAX(turn, record->turn);
			record->turn = turn;
		}
	}
}

/* Only in a capture that starts mid-connection can a response be to a request that it lacks. */
static void mark_stale_responses(const struct learner *learner)
{
	struct stream *stream = learner->stream;

	if (learner->terms->psn_agreed ||
	    (stream->responses && !stream->first_msn && !learner->script->at[0]->stale))
		return;
	RECORDS_FOREACH(record, learner->script) {
		if (!stream_has_response(stream, record))
			continue;
		if (stream->message_count &&
		    !psn_before(record->packet.headers.psn, stream->first_psn))
			return;
		record->stale = true;
	}
}

static void find_stray(const struct learner *learner)
{
	struct stream *stream = learner->stream;

	/* The responder saw the same hole, and the capture ends before it is filled. */
	if (stream->slots[stream->psns].sequence_nak)
		return;
	RECORDS_FOREACH(record, learner->script) {
		if (stream_has_request(stream, record) &&
		    stream_rel_psn(stream, record) >= stream->psns) {
			stream->stray = record;
			return;
		}
	}
}

static enum ibv_wc_status refusal_status(uint8_t syndrome)
{
	switch (syndrome) {
	case AETH_NAK_INVALID_REQUEST:
		return IBV_WC_REM_INV_REQ_ERR;
	case AETH_NAK_REMOTE_ACCESS:
		return IBV_WC_REM_ACCESS_ERR;
	case AETH_NAK_REMOTE_OPERATION:
		return IBV_WC_REM_OP_ERR;
	default:
		return IBV_WC_BAD_RESP_ERR;
	}
}

static void learn_outcomes(struct stream *stream)
{
	const struct slot *refused = stream->refusal ? stream_slot(stream, stream->refusal) : NULL;

	stream->unacknowledged = stream->message_count && !stream->covered && !stream->responses;
	for (uint32_t i = 0; i < stream->message_count; i++) {
		struct message *message = &stream->messages[i];

		stream->unacknowledged &= stream->slots[message->rel_psn].copies > 1;
		message->ends =
			message->last && message->rel_psn + message->psns <= stream->covered;
		if (refused && refused->message == message) {
			message->ends = true;
			message->status = refusal_status(record_nak(stream->refusal));
		}
	}
}

int stream_learn(struct stream *stream, const struct records *script,
		 const struct stream_terms *terms)
{
	struct learner learner = {stream, script, terms, 0};
	uint64_t psns;

	*stream = (struct stream){.from = terms->from};
	find_start(&learner);
	psns = count_psns(&learner);
	if (psns >= script->count + UNSEEN_PSNS_MAX || psns >= PSN_WINDOW)
		return -EMSGSIZE;
	learner.room = (uint32_t)psns + 1;
	stream->slots = calloc(learner.room, sizeof(*stream->slots));
	stream->messages = calloc(learner.room, sizeof(*stream->messages));
	if (!stream->slots || !stream->messages)
		return -ENOMEM;

	fill_slots(&learner);
	if (assemble(&learner))
		return -ENOMEM;
	if (!terms->reliable)
		stream->covered = stream->psns;
	learn_responses(&learner);
	learn_msn(&learner);
	mark_stale_responses(&learner);
	find_stray(&learner);
	learn_outcomes(stream);
	return 0;
}

void stream_free(struct stream *stream)
{
	for (uint32_t i = 0; i < stream->message_count; i++)
		free(stream->messages[i].data);
	free(stream->messages);
	free(stream->slots);
}
