/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/read/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/read/fragments.h"
#include "trace/read/sflow.h"
#include "trace/read/train.h"

struct trace_reader {
	struct capture_file file;
	struct trace_frame frame;
	struct trace_progress progress;
	struct trace_watcher *watcher;
	char warning[TRACE_ERROR_MAX];
	struct sflow sflow;
	struct split_train train;
	struct frame_decoder decoder;
	struct fragments fragments;
};

static const char *start(struct capture_file *file)
{
	const bool is_empty = source_is_at_end(file->source);
	const char *error;

	if (!is_empty && file_start(file))
		return NULL;
	error = source_error(file->source);
	if (error)
		return error;
	return is_empty ? "it is empty" : "not a pcap or pcapng capture";
}

static bool open_capture(struct capture_file *file, const char *path, char *error)
{
	const char *reason;

	file->source = source_open(path);
	reason = file->source ? start(file) : strerror(errno);
	if (!file->source || reason) {
		snprintf(error, TRACE_ERROR_MAX, "%s", reason);
		return false;
	}
	if (file->is_pcapng || unwrap_knows_link(file->interfaces->link_type))
		return true;
	snprintf(error, TRACE_ERROR_MAX,
		 "its link type is %s; Ethernet, Linux cooked and raw IP captures can be read",
		 pcap_datalink_val_to_description_or_dlt(file->interfaces->link_type));
	return false;
}

struct trace_reader *trace_open(const char *path, char error[TRACE_ERROR_MAX])
{
	struct trace_reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		snprintf(error, TRACE_ERROR_MAX, "%s", strerror(ENOMEM));
		return NULL;
	}
	if (open_capture(&reader->file, path, error))
		return reader;
	trace_close(reader);
	return NULL;
}

void trace_close(struct trace_reader *reader)
{
	if (reader->file.source)
		source_close(reader->file.source);
	fragments_free(&reader->fragments);
	free(reader->file.interfaces);
	free(reader);
}

bool trace_would_overwrite(const char *output, const char *path)
{
	struct stat capture, target;
	const int error =
		strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &capture) : stat(path, &capture);

	return !error && stat(output, &target) == 0 && S_ISREG(target.st_mode) &&
	       capture.st_dev == target.st_dev && capture.st_ino == target.st_ino;
}

void trace_watch(struct trace_reader *reader, struct trace_watcher *watcher)
{
	reader->progress.action = "read";
	reader->watcher = watcher;
}

static void note_end(struct trace_reader *reader)
{
	const struct capture_file *file = &reader->file;
	const char *reason = source_error(file->source) ? source_error(file->source) : file->error;

	if (reason)
		snprintf(reader->warning, sizeof(reader->warning),
			 "reading stopped after frame %" PRIu64 ": %s", file->frames, reason);
}

static bool next_record(struct trace_reader *reader)
{
	struct trace_frame *frame = &reader->frame;
	struct envelope *envelope = &frame->envelope;
	struct file_record record;

	if (!fragments_next(&reader->fragments, &reader->file, &record))
		return false;
	unwrap_record(envelope, &record, true);
	if (envelope->content == CONTENT_FRAGMENT) {
		if (fragments_join(&reader->fragments, &reader->file, &record,
				   (uint32_t)(envelope->rest.at - record.bytes.at)))
			unwrap_record(envelope, &record, false);
		else /* looking ahead has ended the record's life */
			*envelope = (struct envelope){.content = CONTENT_FRAGMENT};
	}
	if (envelope->content == CONTENT_SFLOW) {
		sflow_start(&reader->sflow, envelope);
		sflow_next(&reader->sflow, envelope);
	}
	frame->number = reader->progress.frames = record.number;
	frame->time_ns = record.time_ns;
	frame->link_bps = envelope->wrappers ? 0 : record.link_bps;
	frame->is_snapped = record.is_snapped;

	if (reader->watcher && record.number % TRACE_PROGRESS_FRAMES == 0) {
		source_measure(reader->file.source, &reader->progress);
		reader->watcher->report(reader->watcher, &reader->progress);
	}
	return true;
}

/* Read as one packet, a train has the wrong ICRC or the wrong length. */
static bool may_be_train(const struct trace_frame *frame)
{
	return !frame->is_of_train &&
	       (frame->parsed == PARSE_BAD_LENGTH ||
		(frame->parsed == PARSE_OK && frame->icrc != TRACE_ICRC_GOOD));
}

struct trace_frame *trace_next(struct trace_reader *reader)
{
	struct trace_frame *frame = &reader->frame;
	struct span *rest = &frame->envelope.rest;

	frame->is_of_train = train_next_packet(&reader->train, rest);
	frame->is_further = frame->is_of_train || sflow_next(&reader->sflow, &frame->envelope);
	if (!frame->is_further && !next_record(reader)) {
		note_end(reader);
		return NULL;
	}
	trace_frame_decode(frame, &reader->decoder);
	if (may_be_train(frame) && train_split(&reader->train, *rest, frame->packet.ip_len)) {
		frame->is_of_train = train_next_packet(&reader->train, rest);
		trace_frame_decode(frame, &reader->decoder);
	}
	return frame;
}

const char *trace_warning(const struct trace_reader *reader)
{
	return reader->warning[0] ? reader->warning : NULL;
}
