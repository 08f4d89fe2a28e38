/* SPDX-License-Identifier: BSD-3-Clause */
/* A pipe that carries events to a client: its asynchronous events, or a completion channel's. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "transport/core/event.h"

struct channel {
	LIST_ENTRY(channel) link;
	struct event_sink sink; /* for events of the port and the device */
	int fd;
	int reader; /* A copy of the client's end, so that a write never raises SIGPIPE. */
	_Atomic uint64_t *lost;
};

/* Posts one object's events, and counts them: its client must drain that many to destroy it. */
struct channel_source {
	struct event_sink sink;
	const struct channel *channel;
	_Atomic uint32_t posted;
};

/* Returns the client's end, or a negative errno. */
int channel_open(struct channel *channel, _Atomic uint64_t *lost);
void channel_close(struct channel *channel);

void channel_source_init(struct channel_source *source, const struct channel *channel);
