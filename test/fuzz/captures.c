/* SPDX-License-Identifier: BSD-3-Clause */
/* A capture file, through the reader, the analysis and both of inspect's reports. */
#include <pcap/dlt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "trace/read/reader.h"
#include "trace/report/report.h"
#include "wire/bytes.h"

#define PLOTS_MAX 4
#define ETHERTYPE_ROCE_V1 0x8915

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

/* In libpcap's large buffer, ASan would miss a read past the frame. Each layout gets a try. */
static void decode_exact_copy(struct trace_frame frame)
{
	static const int link_types[] = {DLT_EN10MB, DLT_LINUX_SLL, DLT_LINUX_SLL2, DLT_RAW};
	static uint8_t scratch[TRACE_SCRATCH_LEN];
	uint8_t *copy = malloc(frame.captured_len);

	assert_non_null(copy);
	frame.bytes = memcpy(copy, frame.bytes, frame.captured_len);
	for (size_t i = 0; i < COUNT_OF(link_types); i++)
		trace_frame_decode(&frame, link_types[i], scratch);
	if (frame.captured_len >= ETHERNET_LEN) {
		put_be16(copy + 2 * MAC_LEN, ETHERTYPE_ROCE_V1);
		trace_frame_decode(&frame, DLT_EN10MB, scratch);
	}
	free(copy);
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
	struct trace_frame frame;
	bool has_roce = false;

	assert_non_null(analysis);
	while (trace_next(reader, &frame)) {
		decode_exact_copy(frame);
		if (forgives_icrc && frame.icrc == TRACE_ICRC_BAD)
			frame.icrc = TRACE_ICRC_GOOD;
		analysis_add(analysis, &frame);
		has_roce |= frame.kind == TRACE_ROCE_V2;
	}
	analysis_finish(analysis);
	assert_is_json(report_create(analysis, path, trace_warning(reader)));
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
	return has_roce;
}
