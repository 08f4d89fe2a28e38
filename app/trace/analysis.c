/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/analysis.h"

#include <stdlib.h>
#include <sys/param.h>

#include "trace/sequence.h"

struct analysis *analysis_create(bool wants_plot)
{
	struct analysis *analysis = calloc(1, sizeof(*analysis));

	if (analysis) {
		flows_init(&analysis->flows, wants_plot);
		handshakes_init(&analysis->handshakes);
	}
	return analysis;
}

void analysis_destroy(struct analysis *analysis)
{
	handshakes_free(&analysis->handshakes);
	flows_free(&analysis->flows);
	free(analysis);
}

/* Returns false if there is no room for its connection. */
static bool track(struct analysis *analysis, const struct trace_frame *frame)
{
	struct flow *flow;

	if (frame->packet.headers.dest_qpn == GSI_QPN)
		return frame->kind == TRACE_CUT ||
		       handshakes_add(&analysis->handshakes, frame, &analysis->flows);
	flow = flows_assign(&analysis->flows, frame);
	if (flow)
		sequence_add(flow, frame, &analysis->findings);
	return flow != NULL;
}

void analysis_add(struct analysis *analysis, const struct trace_frame *frame)
{
	if (!analysis->frames++)
		analysis->first_ns = frame->time_ns;
	analysis->last_ns = MAX(analysis->last_ns, frame->time_ns);
	if (frame->kind == TRACE_MALFORMED && !analysis->kinds[TRACE_MALFORMED].count)
		analysis->first_malformation = frame->parsed;
	tally_add(&analysis->kinds[frame->kind], 1, frame->number);
	tally_add(&analysis->icrcs[frame->icrc], 1, frame->number);
	if (!frame->has_headers)
		return;

	tally_add(&analysis->opcodes[frame->packet.headers.opcode], 1, frame->number);
	if (frame->parsed != PARSE_OK)
		return;
	if (copy_filter_catches(&analysis->copy_filter, frame))
		tally_add(&analysis->copies, 1, frame->number);
	else if (!track(analysis, frame))
		tally_add(&analysis->untracked, 1, frame->number);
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
		return "the first is a fragment, has IP options, or has lengths that disagree";
	}
}

static void tell_about_frames(struct analysis *analysis)
{
	tell(analysis, FINDING_bad_icrc, &analysis->icrcs[TRACE_ICRC_BAD], "the ICRC is wrong in",
	     analysis->icrcs[TRACE_ICRC_GOOD].count
		     ? "a receiver drops such a packet, unless only the captured copy was changed"
		     : "none is right, so a mirror port or NAT may have rewritten a header");
	tell(analysis, FINDING_malformed, &analysis->kinds[TRACE_MALFORMED],
	     "no valid RoCEv2 packet is in", malformation(analysis->first_malformation));
	tell(analysis, FINDING_cut, &analysis->kinds[TRACE_CUT], "the snap length cut",
	     "ICRCs and CM messages can't be read in a cut frame");
	tell(analysis, FINDING_roce_v1, &analysis->kinds[TRACE_ROCE_V1], "RoCEv1 is used in",
	     "it is counted but not followed, and a RoCEv2 host ignores it");
	tell(analysis, FINDING_copies, &analysis->copies,
	     "another interface shows a packet again in",
	     "such copies are not counted as retransmissions");
	tell(analysis, FINDING_untracked, &analysis->untracked, "no connection was followed for",
	     "there are too many; split the capture by host");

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

	STAILQ_FOREACH(flow, &analysis->flows.all, link)
		sequence_finish(flow, &analysis->findings);
	handshakes_finish(&analysis->handshakes, &analysis->findings);
	tell_about_frames(analysis);
	flows_number(&analysis->flows);
	findings_sort(&analysis->findings);
}
