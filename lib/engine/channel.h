/* SPDX-License-Identifier: BSD-3-Clause */
/* A pipe that carries events to a client: its asynchronous events, or a completion channel's. */
#pragma once

#include <stdatomic.h>

#include "transport/event.h"

struct channel {
	struct event_sink sink;
	int fd;
	int reader; /* never read: with none left, a write would raise SIGPIPE in a host program */
	_Atomic uint64_t *lost;
};

/* Returns the client's end, or a negative errno. */
int channel_open(struct channel *channel, _Atomic uint64_t *lost);
void channel_close(struct channel *channel);
