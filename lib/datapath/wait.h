/* SPDX-License-Identifier: BSD-3-Clause */
/* How a worker sleeps, and how other threads wake it. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "abi/queue.h"

struct waiter {
	int cpu_count;	      /* that the engine may run on */
	uint64_t polls_until; /* the worker does not sleep before this */
	uint64_t loans;
	int epoll_fd;

	/* For other threads */
	alignas(CACHE_LINE) _Atomic bool asleep;
	int wake_fd;
};

/* In a round: something is about to arrive, and waking for it would cost more than polling. */
static inline void waiter_poll_until(struct waiter *waiter, uint64_t time)
{
	if (waiter->polls_until < time)
		waiter->polls_until = time;
}

/* For any thread that has just put something in one of the worker's rings. */
void waiter_wake(struct waiter *waiter);

/* Every signal on the descriptor ends a sleep. Returns 0 or a negative errno. */
int waiter_watch(struct waiter *waiter, int fd);

uint64_t monotonic_ns(void);
