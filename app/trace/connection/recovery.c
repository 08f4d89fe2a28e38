/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/connection/recovery.h"

#include <sys/param.h>

#include "wire/aeth.h"

static struct phrase sender(const struct flow *flow)
{
	return phrase_host(&flow->key.src);
}

static struct phrase receiver(const struct flow *flow)
{
	return phrase_host(&flow->key.dst);
}

static struct phrase name_request(uint64_t frame, uint32_t psn)
{
	if (frame)
		return phrase("frame %" PRIu64 " (PSN %" PRIu32 ")", frame, psn);
	return phrase("PSN %" PRIu32, psn);
}

static struct phrase request(const struct recovery *recovery)
{
	return name_request(recovery->original.frame, position_psn(recovery->position));
}

static uint64_t frame_or(uint64_t frame, uint64_t otherwise)
{
	return frame ? frame : otherwise;
}

static struct phrase resend(const struct recovery *recovery)
{
	const uint64_t waited_ns = elapsed_ns(recovery->start_ns, recovery->first_try_ns);
	const struct phrase wait =
		phrase(", %s after the first try", phrase_duration(waited_ns).text);
	const struct phrase more = phrase(" (%" PRIu64 " resends in all)", recovery->tries.count);
	const bool was_alone = recovery->is_resolved && recovery->resent == recovery->tries.count;
	const struct phrase action =
		was_alone
			? phrase("repeated only that packet")
			: phrase("went back %s", phrase_count(recovery->went_back, "packet").text);

	if (!recovery->tries.count)
		return phrase("no resend is in the capture");
	return phrase("the sender %s in frame %" PRIu64 "%s%s", action.text,
		      recovery->tries.first_frame, recovery->original.frame ? wait.text : "",
		      recovery->tries.count > 1 ? more.text : "");
}

static void tell_sequence_nak(struct flow *flow, const struct recovery *recovery,
			      struct findings *findings)
{
	const struct psn_record *original = &recovery->original;
	const char *fate = "was lost";

	if (original->was_resent && !original->was_late && recovery->is_resolved &&
	    !recovery->tries.count) {
		findings_add(findings, FINDING_lost_request, &flow->scope, original->frame,
			     "%s was lost: the sequence NAK from %s in frame %" PRIu64
			     " crossed its resend in frame %" PRIu64,
			     name_request(0, position_psn(recovery->position)).text,
			     receiver(flow).text, recovery->naks.first_frame, original->frame);
		return;
	}
	if (original->was_late)
		fate = "came out of order";
	else if (original->is_hole)
		fate = "was lost before it reached the capture point";
	findings_add(findings, original->was_late ? FINDING_out_of_order : FINDING_lost_request,
		     &flow->scope, frame_or(original->frame, recovery->naks.first_frame),
		     "%s %s: %s asked for it with a sequence NAK in frame %" PRIu64 "; %s",
		     request(recovery).text, fate, receiver(flow).text, recovery->naks.first_frame,
		     resend(recovery).text);
}

static void tell_rnr(struct flow *flow, const struct recovery *recovery, struct findings *findings)
{
	const struct phrase outcome =
		recovery->is_resolved
			? phrase("it was accepted after %s",
				 phrase_duration(
					 elapsed_ns(recovery->start_ns, recovery->resolved_ns))
					 .text)
			: phrase("it was never accepted: the sender ran out of RNR retries, or the "
				 "capture ended first");

	findings_add(
		findings, recovery->is_resolved ? FINDING_rnr_wait : FINDING_rnr_unresolved,
		&flow->scope, frame_or(recovery->original.frame, recovery->naks.first_frame),
		"%s had no receive posted for %s and asked for a wait of %s (RNR NAK in %s); %s",
		receiver(flow).text, request(recovery).text,
		phrase_duration(aeth_rnr_delay_ns(aeth_code(recovery->syndrome))).text,
		phrase_frames(&recovery->naks).text, outcome.text);
}

static void tell_lost_response(struct flow *flow, const struct recovery *recovery,
			       struct findings *findings)
{
	const uint64_t frame = recovery->original.response_frame;
	const uint32_t psn = position_psn(recovery->position);
	const char *what = recovery->read_len ? "Read response" : "response";
	const struct phrase loss =
		frame ? phrase("frame %" PRIu64 " (the %s with PSN %" PRIu32 ") was lost or late",
			       frame, what, psn)
		      : phrase("the %s with PSN %" PRIu32
			       " was lost before it reached the capture point",
			       what, psn);

	findings_add(findings, FINDING_lost_response, &flow->scope,
		     frame_or(frame, recovery->tries.first_frame), "%s: %s asked again%s in %s",
		     loss.text, sender(flow).text,
		     recovery->read_len
			     ? phrase(" for %s", phrase_count(recovery->read_len, "byte").text).text
			     : "",
		     phrase_frames(&recovery->tries).text);
}

static void tell_lost_ack(struct flow *flow, const struct recovery *recovery,
			  struct findings *findings)
{
	findings_add(findings, FINDING_lost_ack, &flow->scope, recovery->ack_frame,
		     "frame %" PRIu64 " (an ACK) was lost or late: though it acknowledges %s, %s",
		     recovery->ack_frame, request(recovery).text, resend(recovery).text);
}

static void tell_hole(struct flow *flow, const struct recovery *recovery, struct findings *findings)
{
	const uint64_t frame = recovery->tries.first_frame;

	if (recovery->duplicates)
		findings_add(findings, FINDING_lost_request, &flow->scope, frame,
			     "%s was lost before it reached the capture point; %s",
			     request(recovery).text, resend(recovery).text);
	else
		findings_add(
			findings, FINDING_out_of_order, &flow->scope, frame,
			"%s comes after later packets: the network or the capture changed their "
			"order, or it was lost and sent again alone",
			name_request(frame, position_psn(recovery->position)).text);
}

static void tell_silence(struct flow *flow, const struct recovery *recovery,
			 struct findings *findings)
{
	const uint64_t frame = frame_or(recovery->original.frame, recovery->tries.first_frame);
	const bool shows_responses = flow->peer && flow->peer->frames.count;
	/* A sender that gets no answers at all does not go on for long. */
	const bool went_on =
		flow->requests.next > recovery->position + (int64_t)recovery->went_back;

	/* After one resend, the capture may just have ended before the answer. */
	if (recovery->is_resolved || (shows_responses && recovery->tries.count == 1))
		findings_add(findings, FINDING_timeout, &flow->scope, frame,
			     "%s or its answer was lost or late: %s", request(recovery).text,
			     resend(recovery).text);
	else if (!shows_responses && went_on)
		findings_add(findings, FINDING_timeout, &flow->scope, frame,
			     "%s was sent again, and the capture lacks the answers that would say "
			     "why: %s",
			     request(recovery).text, resend(recovery).text);
	else
		findings_add(findings, FINDING_unanswered, &flow->scope, frame,
			     "%s was never answered: %s. The packets were lost, or the QP on %s is "
			     "gone or not ready%s",
			     request(recovery).text, resend(recovery).text, receiver(flow).text,
			     shows_responses ? "" : ", or the capture holds only this direction");
}

static bool lost_an_answer(const struct recovery *recovery)
{
	return recovery->cause == CAUSE_LOST_ACK || recovery->cause == CAUSE_LOST_RESPONSE;
}

/* 0 if the capture lacks it. */
static uint64_t lost_frame(const struct recovery *recovery)
{
	if (recovery->cause == CAUSE_LOST_ACK)
		return recovery->ack_frame;
	return lost_an_answer(recovery) ? recovery->original.response_frame
					: recovery->original.frame;
}

/* Copies come some time after their originals, and are forgotten some time after that. */
static void count_sightings(struct flow *flow)
{
	struct recovery *recovery = &flow->requests.recovery;
	const uint32_t psn = position_psn(recovery->position);
	const uint8_t lost = copies_sightings(flow->copies, lost_frame(recovery), psn);
	const uint8_t usual = copies_sightings(flow->copies,
					       lost_an_answer(recovery) ? recovery->resolved_frame
									: recovery->last_try_frame,
					       psn);

	recovery->lost_sightings = MAX(recovery->lost_sightings, lost);
	recovery->usual_sightings = MAX(recovery->usual_sightings, usual);
}

void recovery_on_frame(struct flow *requester, const struct trace_frame *frame)
{
	struct recovery *recovery = &requester->requests.recovery;

	if (recovery->cause && frame->number - recovery->sighted_frame > COPIES_REMEMBERED / 8) {
		recovery->sighted_frame = frame->number;
		count_sightings(requester);
	}
}

static void locate(struct flow *flow, struct finding *finding)
{
	const struct recovery *recovery = &flow->requests.recovery;
	const struct ip_addr *ends[] = {&flow->key.src, &flow->key.dst};
	const bool is_back = lost_an_answer(recovery);

	if (recovery->cause == CAUSE_RNR_NAK || finding->kind == FINDING_out_of_order)
		return;
	count_sightings(flow);
	if (recovery->lost_sightings ||
	    (!lost_frame(recovery) && (is_back || recovery->original.is_hole) &&
	     recovery->original.position))
		finding_locate(finding, recovery->lost_sightings, recovery->usual_sightings,
			       ends[is_back], ends[!is_back]);
}

void recovery_close(struct flow *requester, struct findings *findings)
{
	static void (*const tell[])(struct flow *, const struct recovery *, struct findings *) = {
		[CAUSE_SEQUENCE_NAK] = tell_sequence_nak,
		[CAUSE_RNR_NAK] = tell_rnr,
		[CAUSE_LOST_RESPONSE] = tell_lost_response,
		[CAUSE_LOST_ACK] = tell_lost_ack,
		[CAUSE_HOLE] = tell_hole,
		[CAUSE_SILENCE] = tell_silence,
	};
	struct recovery *recovery = &requester->requests.recovery;
	const size_t listed = findings->count;

	if (recovery->cause)
		tell[recovery->cause](requester, recovery, findings);
	if (findings->count > listed)
		locate(requester, &findings->list[listed]);
	recovery->cause = CAUSE_NONE;
}

static void begin(struct flow *flow, enum cause cause, int64_t position,
		  const struct trace_frame *frame, struct findings *findings)
{
	struct requests *requests = &flow->requests;
	const struct psn_record *original = history_find(&requests->history, position);

	recovery_close(flow, findings);
	requests->recovery = (struct recovery){
		.cause = cause,
		.position = position,
		.start_ns = original && original->frame ? original->time_ns : frame->time_ns,
		.ack_frame = requests->ack_frame,
		.sighted_frame = frame->number,
	};
	if (original)
		requests->recovery.original = *original;
}

void recovery_on_nak(struct flow *requester, int64_t position, const struct trace_frame *frame,
		     struct findings *findings)
{
	struct recovery *recovery = &requester->requests.recovery;
	const uint8_t syndrome = frame->packet.headers.syndrome;
	const enum cause cause =
		aeth_kind(syndrome) == AETH_RNR ? CAUSE_RNR_NAK : CAUSE_SEQUENCE_NAK;
	const bool is_same_place = recovery->cause && recovery->position == position;

	/* The NAK explains a packet that came late, or tells nothing new about one refused. */
	if (is_same_place && recovery->cause == CAUSE_HOLE && !recovery->duplicates)
		recovery->cause = CAUSE_NONE;
	if (is_same_place && recovery->cause == CAUSE_RNR_NAK && cause == CAUSE_SEQUENCE_NAK)
		return;

	if (!is_same_place || recovery->cause != cause)
		begin(requester, cause, position, frame, findings);
	recovery->syndrome = syndrome;
	tally_add(&recovery->naks, 1, frame->number);
}

static enum cause diagnose(const struct flow *flow, int64_t position, const struct packet *packet)
{
	const struct psn_record *seen = history_find(&flow->requests.history, position);

	if (seen && seen->is_hole)
		return CAUSE_HOLE;
	if (position >= flow->requests.acked || !flow->requests.ack_frame)
		return CAUSE_SILENCE;
	return packet->traits & AWAITS_RESPONSE ? CAUSE_LOST_RESPONSE : CAUSE_LOST_ACK;
}

static bool owes_resend(const struct recovery *recovery)
{
	return recovery->cause && recovery->naks.count > recovery->tries.count;
}

/* After a NAK, a sender may go back further than it was asked to: to the start of a message. */
static bool continues(const struct recovery *recovery, int64_t position)
{
	if (owes_resend(recovery))
		return position <= recovery->position;
	return recovery->cause && position == recovery->position;
}

bool recovery_awaits(const struct flow *requester, int64_t position)
{
	const struct recovery *recovery = &requester->requests.recovery;

	return owes_resend(recovery) && position == recovery->position;
}

void recovery_on_go_back(struct flow *requester, int64_t position, const struct trace_frame *frame,
			 struct findings *findings)
{
	struct recovery *recovery = &requester->requests.recovery;
	const struct packet *packet = &frame->packet;

	if (!continues(recovery, position))
		begin(requester, diagnose(requester, position, packet), position, frame, findings);
	if (!recovery->tries.count) {
		recovery->first_try_ns = frame->time_ns;
		recovery->went_back = (uint64_t)(requester->requests.next - position);
		recovery->read_len = packet->traits & IS_READ ? packet->headers.length : 0;
	}
	tally_add(&recovery->tries, 1, frame->number);
	recovery->last_try_frame = frame->number;
}

void recovery_on_response(struct flow *requester, int64_t position, const struct trace_frame *frame)
{
	struct recovery *recovery = &requester->requests.recovery;

	if (!recovery->is_resolved && position >= recovery->position) {
		recovery->is_resolved = true;
		recovery->resolved_ns = frame->time_ns;
		recovery->resolved_frame = frame->number;
		if (recovery->cause)
			count_sightings(requester);
	}
}

void recovery_on_late(struct flow *requester, int64_t position, const struct trace_frame *frame)
{
	struct recovery *recovery = &requester->requests.recovery;
	struct psn_record *original = &recovery->original;

	if (!(frame->packet.traits & IS_RESPONSE)) {
		if (position != recovery->position || !original->is_hole)
			return;
		original->is_hole = false;
		original->frame = frame->number;
		recovery->start_ns = frame->time_ns;
		if (recovery->cause == CAUSE_HOLE)
			recovery->cause = CAUSE_SILENCE;
	} else if (frame->packet.traits & AWAITS_RESPONSE) {
		if (position != recovery->position || original->response_frame)
			return;
		original->response_frame = frame->number;
		if (recovery->cause == CAUSE_SILENCE)
			recovery->cause = CAUSE_LOST_RESPONSE;
	} else if (recovery->cause == CAUSE_SILENCE && position >= recovery->position &&
		   frame->time_ns < recovery->first_try_ns) {
		recovery->cause = CAUSE_LOST_ACK;
		recovery->ack_frame = frame->number;
	}
}

static const struct {
	enum finding_kind kind;
	const char *name;
	const char *meaning;
} nak_texts[NAK_COUNT] = {
	[NAK_SEQUENCE] = {FINDING_lost_request, "a sequence NAK", "That packet was lost or late"},
	[NAK_INVALID_REQUEST] =
		{FINDING_invalid_request, "an invalid request NAK",
		 "The connection has failed: check that the path MTUs agree, that the QP's access "
		 "flags allow the operation, and that the receive buffer is long enough"},
	[NAK_REMOTE_ACCESS] =
		{FINDING_remote_access, "a remote access error NAK",
		 "The connection has failed: the rkey is wrong or no longer valid, or "
		 "its region does not cover the range or allow the operation"},
	[NAK_REMOTE_OPERATION] =
		{FINDING_remote_operation, "a remote operational error NAK",
		 "The connection has failed: the receiver could not use its receive buffer, which "
		 "is also how Soft-RoCE answers a Send that is too long for it"},
	[NAK_OTHER] = {FINDING_unknown_nak, "a NAK of unknown kind", "Its code is reserved"},
	[NAK_RNR] = {FINDING_rnr_wait, "an RNR NAK", "It had no receive posted"},
};

void recovery_explain_nak(struct flow *responder, enum nak nak, const struct trace_frame *frame,
			  struct findings *findings)
{
	const uint32_t psn = frame->packet.headers.psn;
	const struct flow *requester = responder->peer;
	const struct psn_record *seen = requester ? history_find(&requester->requests.history,
								 flow_position(requester, psn))
						  : NULL;

	findings_add(findings, nak_texts[nak].kind, &responder->scope, frame->number,
		     "%s answered %s with %s in frame %" PRIu64 ". %s", sender(responder).text,
		     name_request(seen ? seen->frame : 0, psn).text, nak_texts[nak].name,
		     frame->number, nak_texts[nak].meaning);
}
