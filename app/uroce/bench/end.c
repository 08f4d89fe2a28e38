/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce bench: what both ends do with their memory and their connection. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "end.h"

#define SENDS_PER_EVENT 32

int bench_take_memory(struct bench_end *end, size_t size, bool on_heap, unsigned int access)
{
	void *memory = NULL;

	if (on_heap)
		errno = posix_memalign(&memory, getpagesize(), size);
	else
		memory = uroce_alloc(end->uroce, size);
	if (!memory)
		return -errno;
	end->memory = memory;
	end->on_heap = on_heap;
	/* A peer must not read what the heap held, and page faults belong to this phase. */
	memset(memory, 0, size);
	return uroce_register(end->uroce, memory, size, access, &end->region);
}

int bench_release_memory(struct bench_end *end)
{
	int error = end->region ? uroce_deregister(end->region) : 0;

	if (error)
		return error;
	if (end->on_heap)
		free(end->memory);
	else
		error = uroce_free(end->uroce, end->memory);
	end->region = NULL;
	end->memory = NULL;
	return error;
}

int bench_post(struct bench_end *end, const struct uroce_request *request)
{
	const int posted = uroce_post(end->conn, request, 1);

	return posted < 0 ? posted : 0;
}

int bench_send(struct bench_end *end, uint32_t size)
{
	const struct uroce_request send = {
		.type = UROCE_SEND,
		.flags = (++end->sends % SENDS_PER_EVENT ? UROCE_QUIET : 0) |
			 (size <= UROCE_INLINE_MAX ? UROCE_INLINE : 0),
		.buffer = end->memory,
		.region = end->region,
		.length = size,
	};

	return bench_post(end, &send);
}

int bench_next_event(struct bench_end *end, struct uroce_event *event, double seconds)
{
	int count;

	if (seconds < 0)
		return -ETIME;
	do
		count = uroce_poll(end->uroce, event, 1, (int)(seconds * 1e3) + 1);
	while (count == -EINTR);
	if (count == 0)
		return -ETIME;
	return count < 0 ? count : 0;
}

int bench_broke(const char *peer, int error)
{
	switch (error) {
	case -EIO:
		return cli_fail(EXIT_FAILURE, "the daemon has gone: see its log");
	case -ETIME:
	case -ETIMEDOUT:
		return cli_fail(EXIT_FAILURE, "%s has stopped answering: try `uroce doctor %s`",
				peer, peer);
	case -ECANCELED:
	case -ECONNABORTED:
	case -ECONNRESET:
	case -ENOTCONN:
		return cli_fail(EXIT_FAILURE, "%s left before the run was over", peer);
	default:
		return cli_fail(EXIT_FAILURE, "the connection to %s failed: %s", peer,
				strerror(-error));
	}
}
