/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker's side of the rule in abi/wait.h: when it polls, naps, sleeps or stands by. */
#pragma once

#include <pthread.h>
#include <sys/epoll.h>

#include "abi/queue.h"
#include "abi/run/embed.h"
#include "abi/wait.h"
#include "base/clock.h"
#include "datapath/linger.h"

#define NS_PER_SECOND 1000000000ULL
#define WAITER_EVENTS 64

struct waiter {
	bool busy_poll;
	bool pinned;
	bool has_several_cpus;
	uint64_t worked_at;
	uint64_t polls_until;
	uint64_t stream_frames;
	uint64_t stream_at;	      /* When the last of them arrived. */
	uint64_t moved_at;	      /* When the thread last moved to a lent CPU. */
	_Atomic uint64_t assisted_at; /* When a program's thread last offered to run a round. */
	bool stood_by;		      /* The thread's next round is its first after standing by. */
	uint64_t in_charge_until;     /* The thread won't stand by before then. */
	struct lingering linger;
	uint64_t sleeps;
	uint64_t loans;
	int epoll_fd;
	int timer_fd;
	uint64_t timer_set_for;

	/* For other threads */
	alignas(CACHE_LINE) _Atomic bool asleep;
	int wake_fd;
};

static inline struct timespec as_timespec(uint64_t ns)
{
	return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

/* Returns 0 or a negative errno. waiter_fini() is due either way. */
int waiter_init(struct waiter *waiter, bool pinned, bool busy_poll);
void waiter_fini(struct waiter *waiter);

/* Every signal on the descriptor ends a sleep, with `data` in its event. Returns 0 or -errno. */
int waiter_watch(struct waiter *waiter, int fd, void *data);

/* For any thread that has just put something in one of the worker's rings. */
void waiter_wake(struct waiter *waiter);

/* After each of the thread's rounds: true if it should stop polling. */
bool waiter_should_sleep(struct waiter *waiter, uint64_t now, bool worked);

/* Sleeps with `lock` released, and returns as epoll_wait(). A deadline of UINT64_MAX is none. */
int waiter_sleep(struct waiter *waiter, pthread_mutex_t *lock, uint64_t now, uint64_t deadline,
		 bool nap, struct epoll_event events[WAITER_EVENTS]);
void waiter_set_alarm(struct waiter *waiter, uint64_t now, uint64_t deadline);

/* True while a program's threads run the rounds. */
bool waiter_should_stand_by(const struct waiter *waiter, uint64_t now);

/* Takes `lock` once they have stopped. */
void waiter_stand_by(struct waiter *waiter, pthread_mutex_t *lock);

/* A burst has come from a port. */
void waiter_note_frames(struct waiter *waiter, uint32_t count, uint64_t now);

/* A client has posted. */
static inline void waiter_note_post(struct waiter *waiter, uint64_t now)
{
	waiter->stream_frames = 0;
	linger_note_post(&waiter->linger, now);
}

/* A program's thread offers to run a round. */
static inline void waiter_note_assist(struct waiter *waiter, enum abi_occasion occasion,
				      uint64_t now)
{
	atomic_store_explicit(&waiter->assisted_at, occasion == ABI_OCCASION_POST_ARMED ? 0 : now,
			      memory_order_relaxed);
}

/* Moves the thread to a CPU that a client has lent. Returns false if it stays where it is. */
bool waiter_move_to(struct waiter *waiter, int cpu, uint64_t now);
