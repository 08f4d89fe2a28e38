/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/read/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define BUFFER_LEN (128 * 1024)
#define PAGE_LEN 4096

struct trace_reader {
	gzFile source; /* zlib passes on unchanged what is not gzip */
	pcap_t *pcap;
	int link_type;
	bool has_bytes;
	bool is_at_end;
	const char *source_error;
	struct trace_progress progress;
	struct trace_watcher *watcher;
	char warning[TRACE_ERROR_MAX];
	/* So large that zlib's own is bypassed. The kernel copies faster to an aligned one. */
	alignas(PAGE_LEN) char buffer[BUFFER_LEN];
	uint8_t scratch[TRACE_SCRATCH_LEN];
};

/* To libpcap every failure looks like the end, so that it hands out the frames before it. */
static ssize_t read_source(void *cookie, char *buffer, size_t len)
{
	struct trace_reader *reader = cookie;
	const int count = gzread(reader->source, buffer, len < BUFFER_LEN ? len : BUFFER_LEN);
	int error;

	if (count > 0) {
		reader->has_bytes = true;
		return count;
	}
	gzerror(reader->source, &error);
	if (error == Z_ERRNO)
		reader->source_error = strerror(errno);
	else if (error == Z_BUF_ERROR)
		reader->source_error = "the gzip data ends too early";
	else if (error != Z_OK)
		reader->source_error = "the gzip data is damaged";
	reader->is_at_end = true;
	return 0;
}

static bool open_source(struct trace_reader *reader, const char *path)
{
	const int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					      : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return false;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		reader->progress.bytes_total = (uint64_t)status.st_size;
	reader->source = gzdopen(fd, "rb");
	if (!reader->source) {
		close(fd);
		return false;
	}
	return true;
}

static bool open_capture(struct trace_reader *reader, const char *path, char *error)
{
	char reason[PCAP_ERRBUF_SIZE];
	FILE *stream = NULL;

	if (open_source(reader, path))
		stream = fopencookie(reader, "r", (cookie_io_functions_t){.read = read_source});
	if (!stream) {
		snprintf(error, TRACE_ERROR_MAX, "%s", strerror(errno));
		return false;
	}
	setvbuf(stream, reader->buffer, _IOFBF, sizeof(reader->buffer));
	__fsetlocking(stream, FSETLOCKING_BYCALLER);

	reader->pcap = pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO,
								reason);
	if (reader->pcap)
		return true;
	fclose(stream);
	if (reader->source_error)
		snprintf(error, TRACE_ERROR_MAX, "%s", reader->source_error);
	else if (!reader->has_bytes)
		snprintf(error, TRACE_ERROR_MAX, "it is empty");
	else
		snprintf(error, TRACE_ERROR_MAX, "not a pcap or pcapng capture (%s)", reason);
	return false;
}

static bool check_link_type(struct trace_reader *reader, char *error)
{
	reader->link_type = pcap_datalink(reader->pcap);
	if (trace_link_is_known(reader->link_type))
		return true;
	snprintf(error, TRACE_ERROR_MAX,
		 "its link type is %s; Ethernet, Linux cooked and raw IP captures can be read",
		 pcap_datalink_val_to_description_or_dlt(reader->link_type));
	return false;
}

struct trace_reader *trace_open(const char *path, char error[TRACE_ERROR_MAX])
{
	struct trace_reader *reader = aligned_alloc(alignof(struct trace_reader), sizeof(*reader));

	if (!reader) {
		snprintf(error, TRACE_ERROR_MAX, "%s", strerror(ENOMEM));
		return NULL;
	}
	memset(reader, 0, sizeof(*reader));
	if (open_capture(reader, path, error) && check_link_type(reader, error))
		return reader;
	trace_close(reader);
	return NULL;
}

void trace_close(struct trace_reader *reader)
{
	if (reader->pcap)
		pcap_close(reader->pcap);
	if (reader->source)
		gzclose(reader->source);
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

static void note_end(struct trace_reader *reader, int result)
{
	const char *reason = reader->source_error;

	if (!reason && result == PCAP_ERROR)
		reason = reader->is_at_end ? "the file ends in the middle of a frame"
					   : pcap_geterr(reader->pcap);
	if (reason)
		snprintf(reader->warning, sizeof(reader->warning),
			 "reading stopped after frame %" PRIu64 ": %s", reader->progress.frames,
			 reason);
}

static void report_progress(struct trace_reader *reader)
{
	const z_off_t offset = gzoffset(reader->source);

	reader->progress.bytes_read = offset > 0 ? (uint64_t)offset : 0;
	reader->watcher->report(reader->watcher, &reader->progress);
}

bool trace_next(struct trace_reader *reader, struct trace_frame *frame)
{
	struct pcap_pkthdr *header;
	const int result = pcap_next_ex(reader->pcap, &header, &frame->bytes);

	if (result != 1) {
		note_end(reader, result);
		return false;
	}
	frame->number = ++reader->progress.frames;
	frame->time_ns = (uint64_t)header->ts.tv_sec * 1000000000 + (uint64_t)header->ts.tv_usec;
	frame->captured_len = header->caplen;
	frame->wire_len = header->len;
	trace_frame_decode(frame, reader->link_type, reader->scratch);
	if (reader->watcher && frame->number % TRACE_PROGRESS_FRAMES == 0)
		report_progress(reader);
	return true;
}

const char *trace_warning(const struct trace_reader *reader)
{
	return reader->warning[0] ? reader->warning : NULL;
}
