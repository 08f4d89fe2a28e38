/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/stalls.h"

#define PAUSED_STALL_MIN_NS 100000
/* Without a pause, shorter gaps are only other QPs' turns to send. */
#define STALL_MIN_NS 1000000

/* Between messages a sender may just be idle, unless it goes on as soon as the pause is over. */
static bool explains(const struct hold *hold, uint64_t gap_ns, bool is_mid_message, uint64_t now)
{
	return hold->pauser && hold->ns >= gap_ns / 2 &&
	       (is_mid_message || elapsed_ns(hold->end_ns, now) <= gap_ns / 4);
}

static void add_gap(struct pace *pace, const struct trace_frame *frame, const struct pauses *pauses,
		    struct timeline *stalls)
{
	const uint64_t gap_ns = frame->time_ns - pace->last_ns;
	const struct hold hold = pauses_find_hold(pauses, frame, pace->last_ns);

	if (explains(&hold, gap_ns, pace->is_mid_message, frame->time_ns)) {
		if (!pace->paused.count) {
			pace->pauser = hold.pauser;
			pace->pause_frame = hold.frame;
		}
		tally_add(&pace->paused, 1, frame->number);
		pace->paused_ns += gap_ns;
	} else if (gap_ns < STALL_MIN_NS || !pace->is_mid_message ||
		   frame->packet.headers.psn != psn_add(pace->last_psn, 1)) {
		return;
	}
	timeline_add(stalls, pace->last_ns, frame->time_ns, frame->number);
}

void stalls_add(struct flow *flow, const struct trace_frame *frame, const struct pauses *pauses,
		struct timeline *stalls)
{
	const struct packet *packet = &frame->packet;
	struct pace *pace = &flow->pace;

	/* ACKs and CNPs only follow the other side's pace. */
	if (packet->headers.opcode == OPCODE_CNP ||
	    (packet->traits & (IS_RESPONSE | HAS_PAYLOAD)) == IS_RESPONSE ||
	    frame->sighting == SIGHTING_LATE || is_sampled(frame))
		return;
	if (pace->last_ns && elapsed_ns(pace->last_ns, frame->time_ns) >= PAUSED_STALL_MIN_NS)
		add_gap(pace, frame, pauses, stalls);
	pace->last_ns = frame->time_ns;
	pace->last_psn = packet->headers.psn;
	pace->is_mid_message = !(packet->traits & IS_LAST);
}

void stalls_finish(struct flow *flow, struct findings *findings)
{
	const struct pace *pace = &flow->pace;

	if (pace->paused.count)
		findings_add(findings, FINDING_pause_stall, &flow->scope, pace->pause_frame,
			     "pauses explain %s of %s, %s in all: %s in frame %" PRIu64
			     ", and the sender went on in frame %" PRIu64,
			     phrase_count(pace->paused.count, "stall").text,
			     phrase_host(&flow->key.src).text,
			     phrase_duration(pace->paused_ns).text,
			     phrase_pauser(pace->pauser).text, pace->pause_frame,
			     pace->paused.first_frame);
}
