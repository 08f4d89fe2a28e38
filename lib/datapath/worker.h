/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker: its rounds, and the threads that run them. Whatever a worker owns belongs to
 * the holder of its lock, and the control thread changes it only inside worker_call().
 */
#pragma once

#include <semaphore.h>

#include "abi/holes.h"
#include "abi/run/embed.h"
#include "datapath/doorbell.h"

/* The control thread turns to other work while a round lasts longer than this. */
#define WORKER_LATE_NS 10000000ULL

struct worker_call {
	void (*function)(void *arg);
	void *arg;
};

/* Who runs the rounds. */
enum worker_mode {
	WORKER_THREAD,
	WORKER_ASSISTED, /* A program's threads as they post and poll, and ours when they stop. */
	WORKER_LCORE,	 /* A DPDK application. The worker has no thread. */
};

struct worker {
	unsigned int index;
	enum worker_mode mode; /* set before worker_start() */
	int cpu;	       /* -1 if it is not pinned */
	_Atomic bool stopping;
	pthread_mutex_t lock;
	unsigned int assistant_lcore; /* of the program's thread that last ran a round */
	unsigned int queue_count;
	struct port_queue *queues[LIMIT_DEVICES];
	struct doorbell_set doorbells;
	uint64_t rounds;
	uint64_t ports_polled_at;
	bool ports_signal;	     /* between port_prepare_sleep() and port_resume() */
	struct abi_rounds *progress; /* Clients wait on this before they unmap registered memory. */
	int rounds_fd;
	_Atomic uint64_t round_began_at;
	uint64_t created_at;
	uint64_t busy_ns;
	uint64_t busy_since; /* the start of the last round if it had work, else 0 */
	struct wheel wheel;
	struct waiter waiter;

	/* For other threads */
	alignas(CACHE_LINE) const struct worker_call *_Atomic call;
	sem_t call_done;
	void (*while_late)(void *arg); /* Set before worker_start(). */
	void *while_late_arg;
	bool running;
	pthread_t thread;
};

/* These return 0 or a negative errno. Port queues are added between the two. */
int worker_create(unsigned int index, int cpu, bool busy_poll, struct worker **worker);
int worker_start(struct worker *worker);
void worker_stop(struct worker *worker);
void worker_destroy(struct worker *worker);

/*
 * For the control thread: runs a function on the worker between two rounds. A round can be stuck in
 * a client's page fault for any time, so the caller runs `while_late` until it is over.
 */
void worker_call(struct worker *worker, void (*function)(void *arg), void *arg);

/*
 * The same, but returns false without having run the function if the worker is stuck. It may be
 * used inside a call to another worker, to hold both.
 */
bool worker_try_call(struct worker *worker, void (*function)(void *arg), void *arg);

/* As worker_call(), for a function that only reads. The caller runs it if the worker is stuck. */
void worker_inspect(struct worker *worker, void (*function)(void *arg), void *arg);

/* Returns once the current round has ended. Waits as worker_call() does. */
void worker_quiesce(struct worker *worker);

/* Returns once the worker has left any burst of the port that it was in, even if it is stuck. */
void worker_quiesce_port(const struct port_queue *pq);

/* For WORKER_ASSISTED, from any thread and at any time, even after worker_destroy(). */
enum abi_assistance worker_assist(struct worker *worker, enum abi_occasion occasion);

/*
 * For WORKER_LCORE: runs a round, unless the control thread is in a call, and returns the frames
 * that belong to the application's own ports and are not ours.
 */
uint16_t worker_poll(struct worker *worker, struct rte_mbuf **others, uint16_t room);

/* Only before worker_start(), and in the order of the workers. Returns NULL when out of memory. */
struct port_queue *worker_add_queue(struct worker *worker, struct dp_device *device,
				    const struct pools *pools);

/* Returns 0 or a negative errno. */
int worker_add_doorbell(struct worker *worker, struct doorbell *doorbell);
void worker_remove_doorbell(struct worker *worker, struct doorbell *doorbell);
