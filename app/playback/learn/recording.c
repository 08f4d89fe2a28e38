/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/learn/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "trace/analysis.h"

static int keep(struct recording *recording, const struct trace_frame *frame, struct error *error)
{
	struct record *record = record_of_capture(frame);

	if (record && !record->cm && record->packet.headers.dest_qpn == GSI_QPN) {
		recording->foreign++;
		recording->other_mads++;
		free(record);
		return 0;
	}
	if (!record || !records_add(&recording->frames, record)) {
		free(record);
		return error_set(error, ENOMEM, "out of memory");
	}
	record->order = recording->frames.count;
	record->turn = frame->sighting == SIGHTING_LATE ? frame->follows : frame->number;
	recording->bytes += sizeof(*record) + record->len;
	if (recording->bytes > RECORDING_BYTES_MAX)
		return error_set(
			error, EFBIG,
			"its frames take more than %llu MiB: keep those before frame %" PRIu64,
			RECORDING_BYTES_MAX >> 20, frame->number);
	return 0;
}

/* Nothing in a capture tells which SRQs share a protection domain, or what a FLUSH achieved. */
static bool is_playable(const struct trace_frame *frame)
{
	return frame->parsed == PARSE_OK && !(frame->packet.traits & IS_FLUSH) &&
	       opcode_service(frame->packet.headers.opcode) != SERVICE_XRC;
}

static int take(struct recording *recording, const struct trace_frame *frame, struct error *error)
{
	if (frame->kind == TRACE_OTHER || frame->sighting >= SIGHTING_COPY)
		return 0;
	if (is_sampled(frame))
		return error_set(error, EINVAL,
				 "frame %" PRIu64 " is an sFlow sample: capture every frame",
				 frame->number);
	if (frame->kind == TRACE_CUT)
		return error_set(error, EINVAL,
				 "frame %" PRIu64 " was cut by %s: capture whole frames",
				 frame->number,
				 frame->is_snapped ? "the snap length" : "a switch or a tunnel");
	if (frame->kind == TRACE_MALFORMED ||
	    (frame->kind == TRACE_ROCE_V2 &&
	     (frame->icrc == TRACE_ICRC_BAD ||
	      frame->packet.ip_len > FRAME_MAX - ETHERNET_LEN - VLAN_TAG_LEN))) {
		tally_add(&recording->damaged, 1, frame->number);
	} else if (frame->kind == TRACE_ROCE_V1) {
		recording->foreign++;
		recording->roce_v1++;
	} else if (!is_playable(frame)) {
		recording->foreign++;
		recording->unknown_opcodes[frame->packet.headers.opcode]++;
	} else {
		return keep(recording, frame, error);
	}
	return 0;
}

/* Frames are asked for in their order, so each search goes on from where the last one ended. */
static void mark_beginning(const struct records *frames, size_t *at, uint64_t number, uint32_t qpn)
{
	while (*at < frames->count && frames->at[*at]->number < number)
		++*at;
	for (size_t i = *at; i < frames->count && frames->at[i]->number == number; i++) {
		if (frames->at[i]->packet.headers.dest_qpn == qpn) {
			frames->at[i]->begins = true;
			return;
		}
	}
}

/* Takes from the analysis which connections are new, and where frames belong that came late. */
static void arrange(struct records *frames, const struct analysis *analysis)
{
	const struct handshake *handshake;
	const struct flow *flow;
	size_t at = 0;

	STAILQ_FOREACH(flow, &analysis->flows.all, link) {
		if (flow->is_successor)
			mark_beginning(frames, &at, flow->frames.first_frame, flow->key.dest_qpn);
	}
	at = 0;
	STAILQ_FOREACH(handshake, &analysis->handshakes.all, link)
		mark_beginning(frames, &at, handshake->first_frame, GSI_QPN);
	records_sort(frames);
	for (size_t i = 0; i < frames->count; i++)
		frames->at[i]->order = i + 1;
}

static int explain_emptiness(const struct recording *recording, const struct analysis *analysis,
			     struct error *error)
{
	const struct phrase contents = phrase_contents(&analysis->contents);

	if (recording->damaged.count)
		return error_set(error, EINVAL,
				 "all %" PRIu64
				 " RoCEv2 frames have a wrong ICRC or are malformed: "
				 "did a mirror port rewrite their headers?",
				 recording->damaged.count);
	if (recording->foreign)
		return error_set(error, EINVAL,
				 "it holds only RoCEv1, XRC or opcodes of a vendor's own");
	return error_set(error, EINVAL, "it holds no RoCEv2 frames%s%s",
			 contents.text[0] ? ", but " : "", contents.text);
}

static int read_frames(struct recording *recording, struct trace_reader *reader,
		       struct analysis *analysis, struct error *error)
{
	struct trace_frame *frame;

	while ((frame = trace_next(reader))) {
		int result;

		analysis_add(analysis, frame);
		result = take(recording, frame, error);
		if (result)
			return result;
	}
	analysis_finish(analysis);
	arrange(&recording->frames, analysis);
	if (trace_warning(reader))
		snprintf(recording->warning, sizeof(recording->warning), "%s",
			 trace_warning(reader));
	return recording->frames.count ? 0 : explain_emptiness(recording, analysis, error);
}

int recording_load(struct recording *recording, const char *path, struct trace_watcher *watcher,
		   struct error *error)
{
	char reason[TRACE_ERROR_MAX];
	struct trace_reader *reader = trace_open(path, reason);
	struct analysis *analysis;
	int result;

	if (!reader)
		return error_set(error, EINVAL, "%s", reason);
	trace_watch(reader, watcher);
	analysis = analysis_create(false);
	if (analysis) {
		result = read_frames(recording, reader, analysis, error);
		analysis_destroy(analysis);
	} else {
		result = error_set(error, ENOMEM, "out of memory");
	}
	trace_close(reader);
	return result;
}
