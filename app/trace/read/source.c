/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * libarchive decompresses all but gzip, which zlib takes on the way to it: libarchive would not
 * check gzip's CRC, and would drop the last 64 KiB of a file that is still being written.
 */
#include "trace/read/source.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "trace/read/span.h"

#define BUFFER_LEN (128 * 1024)
#define PAGE_LEN 4096

struct source {
	gzFile file; /* zlib passes on unchanged what is not gzip */
	struct archive *archive;
	struct span block; /* what is left of libarchive's latest */
	uint64_t file_len;
	bool has_bytes;
	bool has_ended;
	const char *error;
	uint8_t *joined; /* for bytes from several blocks */
	/* So large that zlib's own is bypassed. The kernel copies faster to an aligned one. */
	alignas(PAGE_LEN) uint8_t buffer[BUFFER_LEN];
};

/* To libarchive every failure looks like the end, so that it hands out the bytes before it. */
static la_ssize_t read_file(struct archive *archive, void *cookie, const void **bytes)
{
	struct source *source = cookie;
	const int count = gzread(source->file, source->buffer, BUFFER_LEN);
	int error;

	(void)archive;
	*bytes = source->buffer;
	if (count > 0) {
		source->has_bytes = true;
		return count;
	}
	gzerror(source->file, &error);
	if (source->error || error == Z_OK)
		return 0;
	if (error == Z_ERRNO)
		source->error = strerror(errno);
	else if (error == Z_BUF_ERROR)
		source->error = "the gzip data ends too early";
	else
		source->error = "the gzip data is damaged";
	return 0;
}

static void end(struct source *source, int result)
{
	source->has_ended = true;
	if (result != ARCHIVE_EOF && source->has_bytes && !source->error)
		source->error = "the compressed data is damaged or ends too early";
}

static void start_archive(struct source *source)
{
	struct archive *archive = source->archive;
	struct archive_entry *entry;
	int result;

	/* Not all filters: for the others, libarchive would run programs. */
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_lz4(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_raw(archive);
	result = archive_read_open(archive, source, NULL, read_file, NULL);
	if (result == ARCHIVE_OK)
		result = archive_read_next_header(archive, &entry);
	if (result != ARCHIVE_OK)
		end(source, result);
}

struct source *source_open(const char *path)
{
	const int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					      : open(path, O_RDONLY | O_CLOEXEC);
	struct source *source;
	struct stat status;

	if (fd < 0)
		return NULL;
	source = aligned_alloc(alignof(struct source), sizeof(*source));
	if (!source) {
		close(fd);
		return NULL;
	}
	memset(source, 0, offsetof(struct source, buffer));
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		source->file_len = (uint64_t)status.st_size;
	source->file = gzdopen(fd, "rb");
	if (!source->file)
		close(fd);
	source->archive = archive_read_new();
	source->joined = malloc(SOURCE_TAKE_MAX);
	if (!source->file || !source->archive || !source->joined) {
		source_close(source);
		errno = ENOMEM;
		return NULL;
	}
	start_archive(source);
	return source;
}

void source_close(struct source *source)
{
	archive_read_free(source->archive);
	gzclose(source->file);
	free(source->joined);
	free(source);
}

bool source_is_at_end(struct source *source)
{
	while (!source->block.len && !source->has_ended) {
		const void *bytes;
		la_int64_t offset;
		size_t len;
		const int result = archive_read_data_block(source->archive, &bytes, &len, &offset);

		if (result == ARCHIVE_OK)
			source->block = (struct span){bytes, (uint32_t)len};
		else
			end(source, result);
	}
	return !source->block.len;
}

/* `to` may be NULL. */
static bool copy(struct source *source, uint8_t *to, uint32_t len)
{
	while (len && !source_is_at_end(source)) {
		const uint32_t part = MIN(len, source->block.len);
		const uint8_t *bytes = span_take(&source->block, part);

		if (to)
			to = mempcpy(to, bytes, part);
		len -= part;
	}
	return !len;
}

const uint8_t *source_take(struct source *source, uint32_t len)
{
	if (len && len <= source->block.len)
		return span_take(&source->block, len);
	return copy(source, source->joined, len) ? source->joined : NULL;
}

bool source_skip(struct source *source, uint32_t len)
{
	return copy(source, NULL, len);
}

const char *source_error(const struct source *source)
{
	return source->error;
}

void source_measure(const struct source *source, struct trace_progress *progress)
{
	const z_off_t offset = gzoffset(source->file);

	progress->bytes_read = offset > 0 ? (uint64_t)offset : 0;
	progress->bytes_total = source->file_len;
}
