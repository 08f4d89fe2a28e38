/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/analysis.h"

#include <stdlib.h>
#include <sys/param.h>

#include "trace/connection/sequence.h"
#include "trace/stalls.h"

struct analysis *analysis_create(bool wants_plot)
{
	struct analysis *analysis = calloc(1, sizeof(*analysis));

	if (analysis) {
		copies_init(&analysis->copies);
		flows_init(&analysis->flows, &analysis->copies, wants_plot);
		pauses_init(&analysis->pauses);
		handshakes_init(&analysis->handshakes);
	}
	return analysis;
}

void analysis_destroy(struct analysis *analysis)
{
	handshakes_free(&analysis->handshakes);
	pauses_free(&analysis->pauses);
	flows_free(&analysis->flows);
	copies_free(&analysis->copies);
	free(analysis);
}

static void note_time(struct analysis *analysis, enum happening happening,
		      const struct trace_frame *frame)
{
	timeline_add(&analysis->timelines[happening], frame->time_ns, frame->time_ns,
		     frame->number);
}

static void note_ce_mark(struct analysis *analysis, struct flow *flow,
			 const struct trace_frame *frame)
{
	if (flow && has_ce_mark(frame)) {
		tally_add(&flow->ce_marks, 1, frame->number);
		note_time(analysis, HAPPENING_CE_MARK, frame);
	}
}

/* Returns false if there is no room for its connection. */
static bool track(struct analysis *analysis, const struct trace_frame *frame)
{
	struct flow *flow;

	if (frame->packet.headers.dest_qpn == GSI_QPN)
		return handshakes_add(&analysis->handshakes, frame, &analysis->flows);
	flow = flows_assign(&analysis->flows, frame);
	if (!flow)
		return false;
	note_ce_mark(analysis, flow, frame);
	if (frame->packet.headers.opcode == OPCODE_CNP)
		note_time(analysis, HAPPENING_CNP, frame);
	stalls_add(flow, frame, &analysis->pauses, &analysis->timelines[HAPPENING_STALL]);
	pauses_add_packet(&analysis->pauses, frame);
	sequence_add(flow, frame, &analysis->findings);
	return true;
}

static void follow(struct analysis *analysis, const struct trace_frame *frame)
{
	const struct flow_key key = flow_key_of(&frame->packet);

	if (!frame->has_headers)
		pauses_add(&analysis->pauses, frame);
	else if (frame->sighting == SIGHTING_MARKED_COPY)
		note_ce_mark(analysis, flows_find(&analysis->flows, &key), frame);
	else if (!track(analysis, frame))
		tally_add(&analysis->untracked, 1, frame->number);
}

static void follow_waiting(struct analysis *analysis, bool is_at_end)
{
	const struct trace_frame *frame;

	while ((frame = reuse_release(&analysis->reuse, &analysis->flows, is_at_end)))
		follow(analysis, frame);
}

/* A frame with several packets is of the kind of the first that is RoCE. */
static void count_frame(struct analysis *analysis, const struct trace_frame *frame)
{
	if (!analysis->frames)
		analysis->first_ns = frame->time_ns;
	analysis->last_ns = MAX(analysis->last_ns, frame->time_ns);
	if (!frame->is_further)
		analysis->frames++;
	else if (analysis->latest_kind == TRACE_OTHER)
		analysis->kinds[TRACE_OTHER].count--;
	else
		return;
	analysis->latest_kind = frame->kind;
	if (frame->kind == TRACE_MALFORMED && !analysis->kinds[TRACE_MALFORMED].count)
		analysis->first_malformation = frame->parsed;
	tally_add(&analysis->kinds[frame->kind], 1, frame->number);
}

static void count_packet(struct analysis *analysis, const struct trace_frame *frame)
{
	if (frame->kind == TRACE_OTHER) {
		contents_add(&analysis->contents, &frame->envelope);
		return;
	}
	for (uint32_t bits = frame->envelope.wrappers; bits; bits &= bits - 1)
		analysis->wrapped[__builtin_ctz(bits)]++;
	tally_add(&analysis->icrcs[frame->icrc], 1, frame->number);
	analysis->roce_v2_packets += frame->kind == TRACE_ROCE_V2 || frame->kind == TRACE_CUT;
	if (frame->kind == TRACE_CUT)
		tally_add(frame->is_snapped ? &analysis->snapped : &analysis->cut_earlier, 1,
			  frame->number);
	if (frame->has_headers)
		tally_add(&analysis->opcodes[frame->packet.headers.opcode], 1, frame->number);
	else if (frame->kind == TRACE_CUT)
		tally_add(&analysis->headless, 1, frame->number);
	if (is_sampled(frame))
		tally_add(&analysis->sampled, 1, frame->number);
}

void analysis_add(struct analysis *analysis, struct trace_frame *frame)
{
	count_frame(analysis, frame);
	count_packet(analysis, frame);
	if (frame->has_headers && frame->parsed == PARSE_OK)
		copies_add(&analysis->copies, frame);
	else if (frame->envelope.content != CONTENT_MAC_CONTROL)
		return;

	if (frame->sighting >= SIGHTING_COPY)
		tally_add(&analysis->copied, 1, frame->number);
	if (frame->sighting == SIGHTING_COPY)
		return;
	if (reuse_admit(&analysis->reuse, &analysis->flows, frame))
		follow(analysis, frame);
	else
		follow_waiting(analysis, false);
}

static void tell(struct analysis *analysis, enum finding_kind kind, const struct tally *tally,
		 const char *what, const char *meaning)
{
	if (tally->count)
		findings_add(&analysis->findings, kind, NULL, tally->first_frame, "%s %s: %s", what,
			     phrase_frames(tally).text, meaning);
}

static const char *malformation(enum parse_result result)
{
	switch (result) {
	case PARSE_TRUNCATED:
		return "the first is shorter than its headers say";
	case PARSE_BAD_VERSION:
		return "the first has an unknown transport version";
	case PARSE_BAD_LENGTH:
		return "the first has a length that does not suit its opcode";
	default:
		return "the first is a fragment, has IP options or extension headers, or has lengths that disagree";
	}
}

static void tell_about_frames(struct analysis *analysis)
{
	static const char cut_meaning[] =
		"lengths are taken from the headers, and the ICRC can't be checked";

	tell(analysis, FINDING_bad_icrc, &analysis->icrcs[TRACE_ICRC_BAD], "the ICRC is wrong in",
	     analysis->icrcs[TRACE_ICRC_GOOD].count
		     ? "a receiver drops such a packet, unless only the captured copy was changed"
		     : "none is right, so a mirror port or NAT may have rewritten a header");
	tell(analysis, FINDING_malformed, &analysis->kinds[TRACE_MALFORMED],
	     "no valid RoCEv2 packet is in", malformation(analysis->first_malformation));
	tell(analysis, FINDING_cut, &analysis->snapped, "the snap length cut", cut_meaning);
	tell(analysis, FINDING_cut, &analysis->cut_earlier,
	     "before the capture, a switch or a tunnel cut", cut_meaning);
	tell(analysis, FINDING_cut, &analysis->headless, "too little is left to follow",
	     "packets may seem to be missing or unanswered. Keep 128 bytes after any tunnel's headers, "
	     "and all of a host's UDP trains");
	tell(analysis, FINDING_sampled, &analysis->sampled, "sFlow gives only a sample in",
	     "counts are of the samples, and only NAKs can show a loss");
	tell(analysis, FINDING_roce_v1, &analysis->kinds[TRACE_ROCE_V1], "RoCEv1 is used in",
	     "it is counted but not followed, and a RoCEv2 host ignores it");
	tell(analysis, FINDING_copies, &analysis->copied,
	     "the capture shows a packet again, at another point on its way, in",
	     "such copies are not counted as retransmissions");
	tell(analysis, FINDING_untracked, &analysis->untracked, "no connection was followed for",
	     "there are too many; split the capture by host");
	tell(analysis, FINDING_untracked, &analysis->pauses.untracked, "no pause was followed for",
	     "too many ports send them; split the capture by port");

	for (unsigned int opcode = 0; opcode <= UINT8_MAX; opcode++) {
		if (!opcode_table[opcode].name)
			tell(analysis, FINDING_unknown_opcode, &analysis->opcodes[opcode],
			     phrase("opcode %s is used in", phrase_opcode(opcode).text).text,
			     "it is counted but not followed");
	}
}

void analysis_finish(struct analysis *analysis)
{
	struct flow *flow;

	follow_waiting(analysis, true);
	pauses_finish(&analysis->pauses, &analysis->flows, analysis->last_ns, &analysis->findings);
	STAILQ_FOREACH(flow, &analysis->flows.all, link) {
		sequence_finish(flow, &analysis->findings);
		stalls_finish(flow, &analysis->findings);
	}
	handshakes_finish(&analysis->handshakes, &analysis->copies, &analysis->findings);
	tell_about_frames(analysis);
	flows_number(&analysis->flows);
	findings_sort(&analysis->findings);
}
