/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A pipe of events from the engine, which is readable only while there is an event to get.
 *
 * A destroyed object's records can't be cut out of the middle of a pipe. So as many records as it
 * had are read from the front, and other objects' events among them are held here. The dead records
 * that stay in the pipe stand in for those: there is always one record for each event.
 *
 * All of this is under the context's lock.
 */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "abi/control.h"

struct event_pipe {
	int fd;
	TAILQ_HEAD(, held_event) held; /* older than any in the pipe */
};

/* One object's events on a pipe. */
struct event_pipe_user {
	struct event_pipe *pipe;
	uint32_t given; /* how many of its events the program has got */
	LIST_HEAD(, held_event) held;
};

void event_pipe_init(struct event_pipe *pipe, int fd);
void event_pipe_close(struct event_pipe *pipe);

/* Reads a record if one is there, whatever flags the program has given the descriptor. */
bool event_pipe_try_read(const struct event_pipe *pipe, struct abi_event *event);

/* `user` is NULL for an event of the port or the device. */
void event_pipe_hold(struct event_pipe *pipe, struct event_pipe_user *user,
		     const struct abi_event *event);

static inline bool event_pipe_holds_any(const struct event_pipe *pipe)
{
	return !TAILQ_EMPTY(&pipe->held);
}

/* Takes the oldest event that is held. There must be one. */
void event_pipe_release(struct event_pipe *pipe, struct abi_event *event);

/* Drops the events that are held for one object. */
void event_pipe_forget(struct event_pipe_user *user);
