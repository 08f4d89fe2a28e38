/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <rte_common.h>
#include <unistd.h>

#include "abi/control.h"

/* An event for every CQ or QP that a device can have. Pipes this large count against a quota. */
#define GROWN_BYTES (1 << 20)

static bool put(const struct channel *channel, const struct abi_event *event)
{
	return write(channel->fd, event, sizeof(*event)) >= 0;
}

static void post(struct event_sink *sink, uint32_t handle, uint32_t type)
{
	const struct channel *channel = container_of(sink, struct channel, sink);
	const struct abi_event event = {handle, type};

	if (!put(channel, &event) &&
	    (fcntl(channel->fd, F_SETPIPE_SZ, GROWN_BYTES) < 0 || !put(channel, &event)))
		++*channel->lost;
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
