/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Waiting for sockets. A thread sleeps on each socket's descriptor, and on an eventfd of its own.
 * Whoever takes a socket's event or changes its state wakes the others that sleep on it.
 */
#pragma once

#include <poll.h>
#include <sys/time.h>

#include "rsocket/core/socket.h"

#define NS_PER_MS 1000000ULL
#define WAIT_FOREVER UINT64_MAX

/* The state of one call's wait. All zero, it is that of a call that may not block. */
struct wait {
	uint64_t timeout_ns;
	uint64_t deadline;
	uint64_t spin_until; /* the caller clears it to begin a new spin */
	bool polled;
};

uint64_t wait_now(void);

/* A time of zero means no limit, as for SO_RCVTIMEO. */
uint64_t wait_timeout_ns(const struct timeval *timeout);

/*
 * With the lock, which it may drop meanwhile. Takes the next step of polling, arming or sleeping,
 * and returns 0 for the caller to look again. Else -EAGAIN when the time is up, -EINTR, or -EBADF
 * if another thread has closed the socket.
 */
int socket_wait(struct rsocket *sock, struct wait *wait);

/* With the lock. */
void socket_wake(struct rsocket *sock);

/* The steps themselves, for waiting on several sockets. The first three need the lock. */

/* Returns false if the socket was armed already, and so has nothing new. */
bool socket_arm(struct rsocket *sock);

/* Makes the next socket_wake() end this thread's wait_sleep(). */
int socket_watch(struct rsocket *sock);

/* For a socket whose descriptor was readable. */
void socket_take_events(struct rsocket *sock);

/* This thread's room for `count` descriptors, and for the one that wait_sleep() adds. */
struct pollfd *wait_descriptors(size_t count);

/* Returns 0 or a negative errno, also when the deadline has passed. */
int wait_sleep(struct pollfd *fds, size_t count, uint64_t deadline);
