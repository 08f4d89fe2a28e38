/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/responses.h"

#include <errno.h>
#include <rte_common.h>
#include <stdlib.h>

#include "wire/aeth.h"
#include "wire/sack.h"

/* What we have answered about one PSN. */
struct emitted {
	struct records responses; /* but for ACKs; those with data leave when they are matched */
	bool has_msn;
	uint32_t msn; /* once that packet was taken */
};

int responses_open(struct responses *responses, const struct role *role,
		   const struct stream *stream, const struct records *script)
{
	*responses = (struct responses){
		.role = *role,
		.stream = stream,
		.script = script,
		.emitted = calloc(stream->psns + 1, sizeof(*responses->emitted)),
		.latest = describe(NULL),
	};
	return responses->emitted ? 0 : -ENOMEM;
}

void responses_close(struct responses *responses)
{
	for (uint32_t i = 0; responses->emitted && i <= responses->stream->psns; i++)
		records_free(&responses->emitted[i].responses);
	free(responses->emitted);
}

static void note_msn(struct responses *responses, uint32_t rel_psn, uint32_t msn)
{
	struct emitted *emitted = &responses->emitted[rel_psn];

	if (!emitted->has_msn)
		emitted->msn = msn;
	emitted->has_msn = true;
}

void responses_progress(struct responses *responses, uint32_t taken, uint32_t msn)
{
	if (taken && taken <= responses->stream->psns)
		note_msn(responses, taken - 1, msn);
	responses->taken = taken;
	responses->msn = msn;
}

/* Reports a response of ours that the capture lacks, beside what the recorded host sent. */
static void differ_unrecorded(struct responses *responses, const struct record *ours)
{
	const struct stream *stream = responses->stream;

	RECORDS_FOREACH(record, responses->script) {
		if (stream_has_response(stream, record) &&
		    !psn_before(record->packet.headers.psn, ours->packet.headers.psn)) {
			role_mismatch(&responses->role, record, describe(record), describe(ours));
			return;
		}
	}
	role_mismatch(&responses->role, responses->arrival,
		      phrase("no such answer to %s", describe(responses->arrival).text),
		      describe(ours));
}

static bool is_recorded(const struct stream *stream, const struct record *ours)
{
	const struct slot *slot = stream_slot(stream, ours);
	const uint8_t nak = record_nak(ours);

	if (!slot)
		return false;
	if (nak == AETH_NAK_SEQUENCE)
		return slot->sequence_nak;
	if (aeth_kind(nak) == AETH_RNR)
		return slot->rnr_nak;
	if (nak)
		return stream->refusal && stream_slot(stream, stream->refusal) == slot;
	return ours->packet.headers.opcode == OP_ACK || slot->response ||
	       stream_rel_psn(stream, ours) >= stream->covered;
}

int responses_sent(struct responses *responses, const struct record *ours)
{
	const struct stream *stream = responses->stream;
	const uint32_t rel_psn = stream_rel_psn(stream, ours);
	struct record *copy;

	responses->latest = describe(ours);
	/* Until a message is whole, a duplicate's ACK names the PSN before the stream's. */
	if (rel_psn == PSN_MASK && !record_nak(ours))
		return 0;
	if (!is_recorded(stream, ours)) {
		differ_unrecorded(responses, ours);
		return 0;
	}
	responses->acknowledged = RTE_MAX(responses->acknowledged, stream_reach(stream, ours));
	if (ours->packet.headers.opcode == OP_ACK && !record_nak(ours)) {
		if (!is_sack(&ours->packet.headers))
			note_msn(responses, rel_psn, ours->packet.headers.msn);
		return 0;
	}
	copy = record_of_frame(ours->bytes, ours->len, ours->time_ns);
	if (copy && records_add(&responses->emitted[rel_psn].responses, copy))
		return 0;
	free(copy);
	return -ENOMEM;
}

/* A READ may be counted only at its end, and the answer to a duplicate may count later messages. */
static void check_msn(struct responses *responses, const struct record *recorded, uint32_t ours)
{
	const struct stream *stream = responses->stream;
	const struct headers *headers = &recorded->packet.headers;
	const struct slot *slot = stream_slot(stream, recorded);
	const bool repeated = slot->copies > 1 ||
			      (slot->message && stream->slots[slot->message->rel_psn].copies > 1) ||
			      slot->response != slot->last_response;
	const uint32_t least = ours - (headers->opcode == OP_READ_RESPONSE_FIRST);
	const uint32_t most = repeated ? RTE_MAX(ours, responses->msn) : ours;

	if (!(recorded->packet.traits & HAS_AETH) || stream->msn_stands_still || is_sack(headers) ||
	    ((headers->msn - stream->first_msn - least) & MSN_MASK) <= most - least)
		return;
	role_mismatch(&responses->role, recorded,
		      phrase("%s, with MSN %u", describe(recorded).text, headers->msn),
		      phrase("MSN %u", (ours + stream->first_msn) & MSN_MASK));
}

/* A responder may acknowledge a packet that did not ask for it. We need only have taken that. */
static void expect_ack(struct responses *responses, const struct record *recorded)
{
	const uint32_t rel_psn = stream_rel_psn(responses->stream, recorded);
	const struct record *request = responses->stream->slots[rel_psn].request;
	const bool asked = request && !request->lost && request->packet.headers.ack_request;

	if (rel_psn >= (asked ? responses->acknowledged : responses->taken))
		role_mismatch(&responses->role, recorded, describe(recorded), responses->latest);
	else if (responses->emitted[rel_psn].has_msn)
		check_msn(responses, recorded, responses->emitted[rel_psn].msn);
}

/* The index of the oldest response of the same kind, or else of the newest. */
static size_t find_like(const struct records *emitted, const struct record *recorded)
{
	size_t i = 0;

	while (i + 1 < emitted->count &&
	       (emitted->at[i]->packet.headers.opcode != recorded->packet.headers.opcode ||
		record_nak(emitted->at[i]) != record_nak(recorded)))
		i++;
	return i;
}

static void expect_like(struct responses *responses, const struct record *recorded,
			struct records *emitted)
{
	const size_t index = find_like(emitted, recorded);
	struct record *ours = emitted->at[index];

	if (compare_packets(&responses->role, recorded, &recorded->packet, &ours->packet))
		check_msn(responses, recorded, ours->packet.headers.msn);
	if (!record_nak(recorded)) {
		free(ours);
		memmove(&emitted->at[index], &emitted->at[index + 1],
			(--emitted->count - index) * sizeof(*emitted->at));
	}
}

void responses_expect(struct responses *responses, const struct record *recorded)
{
	const uint32_t rel_psn = stream_rel_psn(responses->stream, recorded);
	const bool known = rel_psn <= responses->stream->psns;

	responses->role.verdict->frames++;
	if (known && recorded->packet.headers.opcode == OP_ACK && !record_nak(recorded))
		expect_ack(responses, recorded);
	else if (known && responses->emitted[rel_psn].responses.count)
		expect_like(responses, recorded, &responses->emitted[rel_psn].responses);
	else
		role_mismatch(&responses->role, recorded, describe(recorded), responses->latest);
}
