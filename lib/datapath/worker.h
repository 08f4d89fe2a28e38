/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker: its rounds, who runs them, and how its thread sleeps. Whatever a worker owns belongs to
 * the holder of its lock, and the control thread changes it only inside worker_call().
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "abi/embed.h"
#include "abi/holes.h"
#include "abi/limits.h"
#include "base/wheel.h"
#include "datapath/doorbell.h"

struct rte_mbuf;
struct port_queue;

struct worker_call {
	void (*function)(void *arg);
	void *arg;
};

/* Who runs the rounds. */
enum worker_drive {
	DRIVE_THREAD,
	DRIVE_ASSISTED, /* a program's threads as they post and poll, and ours when they stop */
	DRIVE_LCORE,	/* a DPDK application: the worker has no thread */
};

struct worker {
	unsigned int index;
	enum worker_drive drive; /* set before worker_start() */
	int cpu;		 /* -1 if it is not pinned */
	int cpu_count;		 /* that the engine may run on */
	bool busy_poll;
	_Atomic bool stopping;
	pthread_mutex_t lock;
	unsigned int assistant_lcore; /* of the program's thread that last ran a round */
	uint64_t worked_at;
	_Atomic uint64_t assisted_at;
	bool took_over;	     /* the thread's next round is its first after standing by */
	uint64_t wary_until; /* the thread won't stand by before then */
	unsigned int queue_count;
	struct port_queue *queues[LIMIT_DEVICES];
	LIST_HEAD(, doorbell) doorbells;
	uint64_t polls_until; /* it does not sleep before this */
	uint64_t rounds;
	struct abi_rounds *progress; /* that clients wait on before they unmap registered memory */
	int rounds_fd;
	_Atomic uint64_t round_began_at;
	uint64_t sleeps;
	uint64_t loans;
	uint64_t created_at;
	uint64_t busy_ns;
	uint64_t busy_since; /* the start of the last round if it had work, else 0 */
	int epoll_fd;
	int timer_fd;
	uint64_t timer_set_for;
	struct wheel wheel;

	/* For other threads */
	alignas(CACHE_LINE) _Atomic bool asleep;
	const struct worker_call *_Atomic call;
	sem_t call_done;
	int wake_fd;
	bool running;
	pthread_t thread;
};

/* These return 0 or a negative errno. Port queues are added between the two. */
int worker_create(unsigned int index, int cpu, bool busy_poll, struct worker **worker);
int worker_start(struct worker *worker);
void worker_stop(struct worker *worker);
void worker_destroy(struct worker *worker);

/* Runs a function on the worker between two rounds, and waits for it. For the control thread. */
void worker_call(struct worker *worker, void (*function)(void *arg), void *arg);

/* The same for a function that only reads. The caller runs it if the worker is stuck in a round. */
void worker_inspect(struct worker *worker, void (*function)(void *arg), void *arg);

/* From any thread: how long the current round has taken in nanoseconds, or 0 between rounds. */
uint64_t worker_round_age(const struct worker *worker);

/* For DRIVE_ASSISTED, from any thread and at any time, even after worker_destroy(). */
enum abi_assistance worker_assist(struct worker *worker);

/*
 * For DRIVE_LCORE: runs a round, unless the control thread is in a call, and returns the frames
 * that lent ports have set aside.
 */
uint16_t worker_poll(struct worker *worker, struct rte_mbuf **others, uint16_t room);

/* In a round: something is about to arrive, and waking for it would cost more than polling. */
static inline void worker_poll_until(struct worker *worker, uint64_t time)
{
	if (worker->polls_until < time)
		worker->polls_until = time;
}

/* For any thread that has just put something in one of the worker's rings. */
void worker_wake(struct worker *worker);

/* Every signal on the descriptor ends a sleep. Returns 0 or a negative errno. */
int worker_watch(struct worker *worker, int fd);

/* Returns 0 or a negative errno. */
int worker_add_doorbell(struct worker *worker, struct doorbell *doorbell);
void worker_remove_doorbell(struct worker *worker, struct doorbell *doorbell);

uint64_t monotonic_ns(void);
