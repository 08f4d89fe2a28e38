/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the two ends of a memif path find each other, and the side socket over which they talk.
 *
 * PATH.lock has a lock for each of two seats and one for the server. The server listens on
 * PATH.wake, and its driver on PATH. Functions return a negative errno on failure.
 */
#pragma once

#include <sys/un.h>

#include "port/kind.h"

#define MEET_PATH_MAX (sizeof(((struct sockaddr_un *)0)->sun_path) - sizeof(".wake"))

struct meeting {
	char path[MEET_PATH_MAX + 1];
	int lock;
	int listener; /* -1 unless we are the server */
	unsigned int seat;
};

enum meet_step {
	MEET_HELLO = 0x75720101, /* with the sleep flags, and an eventfd for each queue */
	MEET_READY,		 /* with the driver's control socket */
};

struct meet_message {
	uint32_t step;
	char path[MEET_PATH_MAX + 1]; /* as the sender spells it */
	uint32_t fd_count;
	int fds[1 + PORT_QUEUES_MAX];
};

int meet_check(const char *path, struct error *error);

/* Takes a seat. Call meet_leave() whatever the result. */
int meet_join(struct meeting *meeting, const char *path, struct error *error);
void meet_leave(struct meeting *meeting);

/* Becomes the server, and clears away what a dead one left. -EAGAIN if the other end is it. */
int meet_serve(struct meeting *meeting);

/* Returns a side socket to the server. */
int meet_connect(const struct meeting *meeting);

int meet_send(int side, const struct meet_message *message);

/* -EAGAIN if none has come. On success the caller owns the descriptors. */
int meet_receive(int side, struct meet_message *message);
void meet_close_fds(struct meet_message *message);
