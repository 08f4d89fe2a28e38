/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <rte_common.h>
#include <unistd.h>

#include "abi/control.h"

/* Room for an event from every CQ or QP. Linux limits large pipes, so only a full one grows. */
#define GROWN_BYTES (1 << 20)

static bool put(const struct channel *channel, const struct abi_event *event)
{
	return write(channel->fd, event, sizeof(*event)) >= 0;
}

static bool write_event(const struct channel *channel, uint32_t handle, uint32_t type)
{
	const struct abi_event event = {handle, type};

	if (put(channel, &event) ||
	    (fcntl(channel->fd, F_SETPIPE_SZ, GROWN_BYTES) >= 0 && put(channel, &event)))
		return true;
	++*channel->lost;
	return false;
}

static void post(struct event_sink *sink, uint32_t handle, uint32_t type)
{
	write_event(container_of(sink, struct channel, sink), handle, type);
}

static void post_and_count(struct event_sink *sink, uint32_t handle, uint32_t type)
{
	struct channel_source *source = container_of(sink, struct channel_source, sink);

	if (write_event(source->channel, handle, type))
		source->posted++;
}

void channel_source_init(struct channel_source *source, const struct channel *channel)
{
	*source = (struct channel_source){.sink.post = post_and_count, .channel = channel};
}

/* The two ends have their own flags, so the client can't make our writes block. */
int channel_open(struct channel *channel, _Atomic uint64_t *lost)
{
	int ends[2];
	int reader;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	reader = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
	if (reader < 0) {
		close(ends[0]);
		close(ends[1]);
		return -EMFILE;
	}
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	*channel =
		(struct channel){.sink.post = post, .fd = ends[1], .reader = reader, .lost = lost};
	return ends[0];
}

void channel_close(struct channel *channel)
{
	if (!channel->sink.post)
		return;
	close(channel->fd);
	close(channel->reader);
	channel->sink.post = NULL;
}
