/* SPDX-License-Identifier: BSD-3-Clause */
/* A capture file, through the reader, the analysis and both of inspect's reports. */
#include <pcap/dlt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "trace/read/reader.h"
#include "trace/read/sflow.h"
#include "trace/read/train.h"
#include "trace/report/dump.h"

#define PLOTS_MAX 4

static int file;
static char path[32];

void fuzz_start(void)
{
	file = memfd_create("capture", MFD_CLOEXEC);
	assert_true(file >= 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
}

void fuzz_stop(void)
{
	close(file);
}

static void decode(struct trace_frame *frame)
{
	static struct frame_decoder decoder;
	static struct split_train train;
	struct span packet;

	trace_frame_decode(frame, &decoder);
	if (frame->parsed == PARSE_OK &&
	    train_split(&train, frame->envelope.rest, frame->packet.ip_len))
		while (train_next_packet(&train, &packet))
			assert_in_range(packet.len, IPV4_LEN + UDP_LEN + 1, FRAME_MAX);
}

/* Each layout gets a try, and RoCEv1 too. */
static void decode_exact_copy(struct file_record record)
{
	const uint16_t link_types[] = {DLT_EN10MB, DLT_LINUX_SLL, DLT_LINUX_SLL2, DLT_RAW,
				       DLT_NULL};
	uint8_t *copy = malloc(record.bytes.len);
	struct trace_frame frame = {.is_snapped = record.is_snapped};
	struct sflow sflow;

	assert_non_null(copy);
	record.bytes.at = memcpy(copy, record.bytes.at, record.bytes.len);
	for (size_t i = 0; i < COUNT_OF(link_types); i++) {
		record.link_type = link_types[i];
		unwrap_record(&frame.envelope, &record, false);
		decode(&frame);
		if (frame.envelope.content != CONTENT_SFLOW)
			continue;
		sflow_start(&sflow, &frame.envelope);
		while (sflow_next(&sflow, &frame.envelope))
			decode(&frame);
	}
	frame.envelope = (struct envelope){.content = CONTENT_ROCE_V1, .rest = record.bytes};
	decode(&frame);
	free(copy);
}

/* In the reader's large buffer, ASan would miss a read past a frame. */
static void decode_exact_copies(void)
{
	struct capture_file capture = {.source = source_open(path)};
	struct file_record record;

	assert_true(capture.source && file_start(&capture));
	while (file_next(&capture, &record))
		decode_exact_copy(record);
	source_close(capture.source);
	free(capture.interfaces);
}

static int write_text(const char *text, size_t len, void *out)
{
	return fwrite(text, 1, len, out) == len ? 0 : -1;
}

static void assert_dumps_json(const struct analysis *analysis, json_t *report, bool is_indented)
{
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	assert_true(out && report && report_dump(analysis, report, is_indented, write_text, out));
	fclose(out);
	json_decref(report);
	report = json_loadb(text, len, 0, NULL);
	assert_non_null(report);
	json_decref(report);
	free(text);
}

static void assert_is_json(json_t *report)
{
	assert_non_null(report);
	assert_true(json_dumpb(report, NULL, 0, 0) > 0);
	json_decref(report);
}

static bool analyse(struct trace_reader *reader, bool forgives_icrc)
{
	struct analysis *analysis = analysis_create(true);
	struct trace_frame *frame;
	bool has_roce = false;

	assert_non_null(analysis);
	while ((frame = trace_next(reader))) {
		if (forgives_icrc && frame->icrc == TRACE_ICRC_BAD)
			frame->icrc = TRACE_ICRC_GOOD;
		analysis_add(analysis, frame);
		has_roce |= frame->kind == TRACE_ROCE_V2;
	}
	analysis_finish(analysis);
	assert_dumps_json(analysis, report_create(analysis, path, trace_warning(reader)), has_roce);
	assert_is_json(report_plots(analysis, PLOTS_MAX));
	analysis_destroy(analysis);
	return has_roce;
}

bool fuzz_one(struct input *input)
{
	char error[TRACE_ERROR_MAX] = "";
	struct trace_reader *reader;
	bool has_roce;

	assert_int_equal(pwrite(file, input->bytes, input->left, 0), input->left);
	assert_int_equal(ftruncate(file, (off_t)input->left), 0);
	reader = trace_open(path, error);
	if (!reader) {
		assert_true(error[0]);
		return false;
	}
	/* Nearly any change spoils an ICRC, and the analysis would then pass over the packet. */
	has_roce = analyse(reader, input->left % 8 != 1);
	trace_close(reader);
	decode_exact_copies();
	return has_roce;
}
