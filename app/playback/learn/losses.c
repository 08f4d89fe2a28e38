/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/learn/losses.h"

#include <rte_common.h>

/* A sequence NAK asks for a packet, so no copy before it got through. */
static bool request_was_lost(const struct stream *stream, const struct record *request)
{
	const struct slot *slot = stream_slot(stream, request);

	if (stream->unacknowledged)
		return true;
	if (!slot || !slot->sequence_nak || slot->sequence_nak->turn < request->turn)
		return false;
	return request != slot->last_request || stream_rel_psn(stream, request) >= stream->covered;
}

/* What follows a frame in the capture. */
struct later_frames {
	uint32_t first_resent; /* the lowest relative PSN that is sent again */
	uint32_t reach;	       /* of the responses */
	uint32_t answered;     /* from this relative PSN on, the data comes in order */
};

/*
 * Data is taken only in order, so the copy that comes last before all the later data did arrive,
 * even if a request that crossed it asked for it again.
 */
static bool is_last_in_time(const struct stream *stream, const struct record *response,
			    struct later_frames *later)
{
	while (later->answered && !stream->slots[later->answered - 1].response)
		later->answered--;
	if (stream_rel_psn(stream, response) + 1 != later->answered)
		return false;
	later->answered--;
	return true;
}

/* A requester does not send again what it knows to have arrived. */
static bool response_was_lost(const struct stream *stream, const struct record *response,
			      struct later_frames *later)
{
	const struct slot *slot = stream_slot(stream, response);

	if (!slot || record_nak(response))
		return false;
	if (response->packet.headers.opcode == OP_ACK)
		return later->first_resent < stream_reach(stream, response) &&
		       later->reach >= stream_reach(stream, response);
	return !is_last_in_time(stream, response, later) && response != slot->last_response &&
	       slot->last_request && slot->last_request->turn > response->turn;
}

void losses_infer_stream(const struct stream *stream, const struct records *script)
{
	struct later_frames later = {.first_resent = UINT32_MAX, .answered = stream->psns};

	for (size_t i = script->count; i-- > 0;) {
		struct record *record = script->at[i];
		const struct slot *slot = stream_slot(stream, record);

		if (stream_has_request(stream, record)) {
			record->lost = request_was_lost(stream, record);
			if (slot && slot->request != record)
				later.first_resent =
					RTE_MIN(later.first_resent, stream_rel_psn(stream, record));
		} else if (slot && stream_has_response(stream, record)) {
			record->lost = response_was_lost(stream, record, &later);
			later.reach = RTE_MAX(later.reach, stream_reach(stream, record));
		}
	}
}

/* A message that is repeated before the other end has said anything was not heard. */
void losses_infer_cm(const struct records *script)
{
	struct record *previous = NULL;

	RECORDS_FOREACH(record, script) {
		if (!record->cm)
			continue;
		if (previous && previous->from == record->from &&
		    previous->cm->kind == record->cm->kind)
			previous->lost = true;
		previous = record;
	}
}
