/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/device/event_pipe.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct held_event {
	struct abi_event event;
	bool has_user;
	TAILQ_ENTRY(held_event) on_pipe;
	LIST_ENTRY(held_event) on_user;
};

void event_pipe_init(struct event_pipe *pipe, int fd)
{
	pipe->fd = fd;
	TAILQ_INIT(&pipe->held);
}

void event_pipe_close(struct event_pipe *pipe)
{
	struct abi_event event;

	while (event_pipe_holds_any(pipe))
		event_pipe_release(pipe, &event);
	close(pipe->fd);
}

/* Before Linux 6.4, only splice() can be told not to wait for a pipe that lacks O_NONBLOCK. */
bool event_pipe_try_read(const struct event_pipe *pipe, struct abi_event *event)
{
	int ends[2];
	bool got;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	got = splice(pipe->fd, NULL, ends[1], NULL, sizeof(*event), SPLICE_F_NONBLOCK) > 0 &&
	      read(ends[0], event, sizeof(*event)) == sizeof(*event);
	close(ends[0]);
	close(ends[1]);
	return got;
}

void event_pipe_hold(struct event_pipe *pipe, struct event_pipe_user *user,
		     const struct abi_event *event)
{
	struct held_event *held = malloc(sizeof(*held));

	if (!held)
		return;
	*held = (struct held_event){.event = *event, .has_user = user};
	TAILQ_INSERT_TAIL(&pipe->held, held, on_pipe);
	if (user)
		LIST_INSERT_HEAD(&user->held, held, on_user);
}

static void drop(struct event_pipe *pipe, struct held_event *held)
{
	TAILQ_REMOVE(&pipe->held, held, on_pipe);
	if (held->has_user)
		LIST_REMOVE(held, on_user);
	free(held);
}

void event_pipe_release(struct event_pipe *pipe, struct abi_event *event)
{
	*event = TAILQ_FIRST(&pipe->held)->event;
	drop(pipe, TAILQ_FIRST(&pipe->held));
}

void event_pipe_forget(struct event_pipe_user *user)
{
	for (struct held_event *held = LIST_FIRST(&user->held), *next; held; held = next) {
		next = LIST_NEXT(held, on_user);
		drop(user->pipe, held);
	}
}
