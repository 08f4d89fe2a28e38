/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the two ends of a memif path find each other, and the side socket over which they talk.
 *
 * PATH.lock has a lock for each of two seats and one for the server. The server listens on PATH.
 * The drivers' own sockets are PATH.srv and, for a moment, PATH.cli. Functions return a negative
 * errno on failure.
 */
#pragma once

#include <stddef.h>
#include <sys/un.h>

#include "port/kind.h"

#define MEET_PATH_MAX (sizeof(((struct sockaddr_un *)0)->sun_path) - sizeof(".lock"))
#define MEMIF_MESSAGE_LEN 128

struct meeting {
	char path[MEET_PATH_MAX + 1];
	int lock;
	int listener; /* -1 unless we are the server */
	unsigned int seat;
};

enum meet_step {
	MEET_HELLO = 0x75720101, /* with the sleep flags, and an eventfd for each queue */
	MEET_DRIVER,		 /* from one driver to the other */
	MEET_READY,
};

struct meet_message {
	uint8_t driver[MEMIF_MESSAGE_LEN];
	uint32_t step;
	uint32_t fd_count;
	int fds[1 + PORT_QUEUES_MAX];
};

/* How much of a message travels on a socket. */
enum meet_socket {
	MEET_CONTROL = MEMIF_MESSAGE_LEN,
	MEET_SIDE = offsetof(struct meet_message, fd_count),
};

int meet_check(const char *path, struct error *error);

/* Takes a seat. Call meet_leave() whatever the result. */
int meet_join(struct meeting *meeting, const char *path, struct error *error);
void meet_leave(struct meeting *meeting);

/* Becomes the server, or returns -EAGAIN if the other end is it. */
int meet_serve(struct meeting *meeting);

/* PATH with a suffix of up to five characters. */
struct sockaddr_un meet_address(const struct meeting *meeting, const char *suffix);

/* These return a socket that does not block, or -EPERM for a peer that we do not trust. */
int meet_listen(const struct meeting *meeting, const char *suffix);
int meet_accept(int listener);
int meet_connect(const struct meeting *meeting, const char *suffix);

/* Removes a file only if it is a socket. */
void meet_unlink(const struct meeting *meeting, const char *suffix);

int meet_send(int fd, enum meet_socket kind, const struct meet_message *message);

/* -EAGAIN if none has come. On success the caller owns the descriptors. */
int meet_receive(int fd, enum meet_socket kind, struct meet_message *message);
void meet_close_fds(struct meet_message *message);
