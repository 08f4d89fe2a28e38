/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/learn/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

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
	if (frame->kind == TRACE_CUT)
		return error_set(error, EINVAL,
				 "frame %" PRIu64
				 " was cut by the snap length: capture whole frames",
				 frame->number);
	if (frame->kind == TRACE_OTHER)
		return 0;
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
	} else if (!copy_filter_catches(&recording->copy_filter, frame)) {
		return keep(recording, frame, error);
	}
	return 0;
}

static int explain_emptiness(const struct recording *recording, struct error *error)
{
	if (recording->damaged.count)
		return error_set(error, EINVAL,
				 "all %" PRIu64
				 " RoCEv2 frames have a wrong ICRC or are malformed: "
				 "did a mirror port rewrite their headers?",
				 recording->damaged.count);
	if (recording->foreign)
		return error_set(error, EINVAL,
				 "it holds only RoCEv1, XRC or opcodes of a vendor's own");
	return error_set(error, EINVAL, "it holds no RoCEv2 frames");
}

int recording_load(struct recording *recording, const char *path, struct trace_watcher *watcher,
		   struct error *error)
{
	char reason[TRACE_ERROR_MAX];
	struct trace_reader *reader = trace_open(path, reason);
	struct trace_frame frame;
	int result = 0;

	if (!reader)
		return error_set(error, EINVAL, "%s", reason);
	trace_watch(reader, watcher);
	while (!result && trace_next(reader, &frame))
		result = take(recording, &frame, error);
	if (!result && trace_warning(reader))
		snprintf(recording->warning, sizeof(recording->warning), "%s",
			 trace_warning(reader));
	trace_close(reader);
	return result || recording->frames.count ? result : explain_emptiness(recording, error);
}
