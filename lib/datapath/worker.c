/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/worker.h"

#include <rte_lcore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "abi/shared_memory.h"
#include "dpdk/eal.h"
#include "net/burst.h"

/* A round that takes this long is not just waiting for a CPU. */
#define STUCK_NS (2 * NS_PER_SECOND)

static bool serve_call(struct worker *worker)
{
	const struct worker_call *call = atomic_exchange(&worker->call, NULL);

	if (!call)
		return false;
	call->function(call->arg);
	sem_post(&worker->call_done);
	return true;
}

/* A full barrier: either this round sees a client's new hole, or the client sees this round. */
static void begin_round(struct worker *worker, uint64_t now)
{
	atomic_store_explicit(&worker->round_began_at, now, memory_order_relaxed);
	if (worker->mode != WORKER_THREAD)
		atomic_store_explicit(&worker->progress->thread, pthread_self(),
				      memory_order_relaxed);
	atomic_store(&worker->progress->sequence, 2 * ++worker->rounds - 1);
}

/*
 * Frames come before timers: after a wait for the CPU, the ACK is usually there already. A call
 * waits for a whole round, so that a send leaves before a later change to its QP, as on a NIC.
 */
static bool run_round_with(struct worker *worker, uint64_t now, bool polls_ports)
{
	const bool called = atomic_load_explicit(&worker->call, memory_order_acquire);
	bool worked = false;
	struct timer *timer;

	/* A round that had work is followed by another at once, which saves reading the clock. */
	if (worker->busy_since && now > worker->busy_since)
		worker->busy_ns += now - worker->busy_since;
	begin_round(worker, now);
	for (unsigned int i = 0; i < worker->queue_count; i++)
		worked |= port_queue_receive(worker->queues[i], now, polls_ports);
	while ((timer = wheel_pop(&worker->wheel, now)))
		port_queue_expire(timer);
	if (unlikely(called))
		worker->doorbells.next_epoll_at = 0;
	worked |= doorbells_poll(&worker->doorbells, now);
	for (unsigned int i = 0; i < worker->queue_count; i++)
		worked |= port_queue_transmit(worker->queues[i]);
	atomic_store_explicit(&worker->progress->sequence, 2 * worker->rounds,
			      memory_order_release);
	worker->busy_since = worked ? now : 0;
	return (unlikely(called) && serve_call(worker)) || worked;
}

static bool run_round(struct worker *worker, uint64_t now)
{
	worker->ports_polled_at = now;
	return run_round_with(worker, now, true);
}

/* True if some work waits for what won't signal, such as room in a port or a free mbuf. */
static bool is_blocked(const struct worker *worker)
{
	for (unsigned int i = 0; i < worker->queue_count; i++) {
		const struct port_queue *pq = worker->queues[i];

		if (pq->transport.to_port.count || !TAILQ_EMPTY(&pq->ready) ||
		    port_is_blocked(pq->device->port, pq->index))
			return true;
	}
	return false;
}

static uint64_t next_deadline(struct worker *worker)
{
	uint64_t deadline = wheel_deadline(&worker->wheel) ?: UINT64_MAX;

	for (unsigned int i = 0; i < worker->queue_count; i++)
		deadline = RTE_MIN(deadline,
				   port_deadline(worker->queues[i]->device->port, worker->index));
	return deadline;
}

static void resume_ports(struct worker *worker)
{
	for (unsigned int i = 0; worker->ports_signal && i < worker->queue_count; i++) {
		if (port_queue_is_direct(worker->queues[i]))
			port_resume(worker->queues[i]->device->port, worker->index);
	}
	worker->ports_signal = false;
}

/* Whoever brings work after the barrier sees that we sleep, and the last round sees the rest. */
static void try_to_sleep(struct worker *worker, uint64_t now)
{
	struct waiter *waiter = &worker->waiter;
	bool will_signal = true;

	doorbells_announce_sleep(&worker->doorbells);
	atomic_store_explicit(&waiter->asleep, true, memory_order_relaxed);
	for (unsigned int i = 0; i < worker->queue_count; i++) {
		if (port_queue_is_direct(worker->queues[i]))
			will_signal &=
				port_prepare_sleep(worker->queues[i]->device->port, worker->index);
	}
	worker->ports_signal = true;
	atomic_thread_fence(memory_order_seq_cst);

	if (run_round(worker, now)) {
		waiter->worked_at = now;
	} else {
		struct epoll_event events[WAITER_EVENTS];
		const int count = waiter_sleep(waiter, &worker->lock, now, next_deadline(worker),
					       !will_signal || is_blocked(worker), events);

		doorbells_unpark(&worker->doorbells, events, count);
	}

	atomic_store_explicit(&waiter->asleep, false, memory_order_relaxed);
	resume_ports(worker);
}

/* The thread holds the lock whenever it is awake. */
static void *run(void *arg)
{
	struct worker *worker = arg;
	struct waiter *waiter = &worker->waiter;

	prctl(PR_SET_TIMERSLACK, 1UL);
	/* This gives the thread its mempool caches. It works without them, only slower. */
	rte_thread_register();
	pthread_mutex_lock(&worker->lock);
	while (!worker->stopping) {
		const uint64_t now = monotonic_ns();

		if (waiter_should_stand_by(waiter, now)) {
			pthread_mutex_unlock(&worker->lock);
			waiter_stand_by(waiter, &worker->lock);
		} else if (waiter_should_sleep(waiter, now, run_round(worker, now))) {
			try_to_sleep(worker, now);
		}
	}
	run_round(worker, monotonic_ns()); /* This sends the last disconnect requests. */
	pthread_mutex_unlock(&worker->lock);
	rte_thread_unregister();
	return NULL;
}

static enum abi_assistance assist(struct worker *worker, enum abi_occasion occasion, uint64_t now)
{
	struct waiter *waiter = &worker->waiter;
	int cancel_state;
	bool worked;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	eal_attach_thread(&worker->assistant_lcore);
	/* Our thread has woken and stands by. It can't tell the ports, as it lacks the lock. */
	if (!atomic_load(&waiter->asleep))
		resume_ports(worker);
	/* Polling a port can take a system call, so a post skips one that has just been polled. */
	if (occasion != ABI_OCCASION_POLL && now < worker->ports_polled_at + WAIT_WAKEUP_NS)
		worked = run_round_with(worker, now, false);
	else
		worked = run_round(worker, now);
	while (occasion == ABI_OCCASION_POLL && waiter->has_several_cpus &&
	       linger_goes_on(&waiter->linger, now))
		worked |= run_round(worker, now = monotonic_ns());
	if (worked) {
		now = waiter->worked_at = monotonic_ns();
		waiter_note_assist(waiter, occasion, now);
	}
	/* A sleeping thread knows nothing of the work and the timers that this round leaves. */
	if (atomic_load(&waiter->asleep)) {
		if (worked && (run_round(worker, now) || is_blocked(worker)))
			waiter_wake(waiter);
		else
			waiter_set_alarm(waiter, now, next_deadline(worker));
	}
	pthread_setcancelstate(cancel_state, NULL);
	return now < waiter->worked_at + WAIT_WAKEUP_NS ? ABI_ASSIST_BUSY : ABI_ASSIST_IDLE;
}

enum abi_assistance worker_assist(struct worker *worker, enum abi_occasion occasion)
{
	const uint64_t now = monotonic_ns();
	enum abi_assistance result = ABI_ASSIST_REFUSED;

	if (worker->stopping)
		return result;
	waiter_note_assist(&worker->waiter, occasion, now);
	if (pthread_mutex_trylock(&worker->lock) != 0)
		return result;
	if (!worker->stopping)
		result = assist(worker, occasion, now);
	pthread_mutex_unlock(&worker->lock);
	return result;
}

uint16_t worker_poll(struct worker *worker, struct rte_mbuf **others, uint16_t room)
{
	const unsigned int queues = worker->queue_count;
	uint16_t count = 0;

	if (pthread_mutex_trylock(&worker->lock) != 0)
		return 0;
	run_round(worker, monotonic_ns());
	/* Ports take turns to go first, so that a busy one starves no other. */
	for (unsigned int i = 0; i < queues; i++) {
		const struct port_queue *pq = worker->queues[(worker->rounds + i) % queues];

		count += port_take_others(pq->device->port, worker->index, others + count,
					  room - count);
	}
	pthread_mutex_unlock(&worker->lock);
	return count;
}

static bool is_in_round_for(const struct worker *worker, uint64_t ns)
{
	return worker->progress->sequence % 2 && worker->round_began_at + ns < monotonic_ns();
}

/* Returns false, without having run the function, if a round lasts longer than `limit_ns`. */
static bool try_call(struct worker *worker, void (*function)(void *arg), void *arg,
		     uint64_t limit_ns)
{
	const struct worker_call call = {function, arg};
	const bool thread_only = worker->mode == WORKER_THREAD;
	struct timespec until;

	if (!worker->running) {
		function(arg);
		return true;
	}
	atomic_store_explicit(&worker->call, &call, memory_order_release);
	waiter_wake(&worker->waiter);
	do {
		/* The thread that would run the next round may be the very one that waits for us.
		 */
		if (!thread_only && pthread_mutex_trylock(&worker->lock) == 0) {
			serve_call(worker);
			pthread_mutex_unlock(&worker->lock);
		}
		until = as_timespec(monotonic_ns() + (thread_only ? WAIT_IDLE_NS : WAIT_WAKEUP_NS));
		if (sem_clockwait(&worker->call_done, CLOCK_MONOTONIC, &until) == 0)
			return true;
	} while (!is_in_round_for(worker, limit_ns) || !atomic_exchange(&worker->call, NULL));
	return false;
}

bool worker_try_call(struct worker *worker, void (*function)(void *arg), void *arg)
{
	return try_call(worker, function, arg, WORKER_LATE_NS);
}

void worker_call(struct worker *worker, void (*function)(void *arg), void *arg)
{
	while (!worker_try_call(worker, function, arg))
		worker->while_late(worker->while_late_arg);
}

void worker_inspect(struct worker *worker, void (*function)(void *arg), void *arg)
{
	if (!try_call(worker, function, arg, STUCK_NS))
		function(arg);
}

static void do_nothing(void *arg __rte_unused)
{
}

void worker_quiesce(struct worker *worker)
{
	worker_call(worker, do_nothing, NULL);
}

/* By the time a call is given up, any burst that begins sees what the caller wrote before it. */
void worker_quiesce_port(const struct port_queue *pq)
{
	while (!worker_try_call(pq->worker, do_nothing, NULL) && pq->in_port)
		continue;
}

int worker_add_doorbell(struct worker *worker, struct doorbell *doorbell)
{
	const int result = waiter_watch(&worker->waiter, doorbell->wake_fd, doorbell);

	doorbell->set = &worker->doorbells;
	if (!result)
		worker_call(worker, doorbell_add, doorbell);
	return result;
}

void worker_remove_doorbell(struct worker *worker, struct doorbell *doorbell)
{
	/* Closing our descriptor would not do this, while the client holds another. */
	epoll_ctl(worker->waiter.epoll_fd, EPOLL_CTL_DEL, doorbell->wake_fd, NULL);
	worker_call(worker, doorbell_remove, doorbell);
}

struct port_queue *worker_add_queue(struct worker *worker, struct dp_device *device,
				    const struct pools *pools)
{
	struct port_queue *pq = port_queue_create(device, &worker->waiter, &worker->wheel, pools);

	if (!pq)
		return NULL;
	pq->worker = worker;
	/* An engine inside a program may end with it at any moment, and must owe no ACK then. */
	pq->transport.delays_acks = worker->mode == WORKER_THREAD && !worker->waiter.busy_poll;
	worker->queues[worker->queue_count++] = pq;
	return pq;
}

int worker_create(unsigned int index, int cpu, bool busy_poll, struct worker **created)
{
	struct worker *worker = aligned_alloc(alignof(struct worker), sizeof(*worker));
	void *progress = NULL;

	if (!worker)
		return -ENOMEM;
	*worker = (struct worker){
		.index = index,
		.cpu = cpu,
		.assistant_lcore = LCORE_ID_ANY,
		.created_at = monotonic_ns(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.doorbells.waiter = &worker->waiter,
	};
	wheel_init(&worker->wheel);
	sem_init(&worker->call_done, 0, 0);
	worker->rounds_fd =
		abi_memory_publish("uroce-rounds", sizeof(struct abi_rounds), &progress);
	worker->progress = progress;
	if (waiter_init(&worker->waiter, cpu >= 0, busy_poll) || worker->rounds_fd < 0) {
		worker_destroy(worker);
		return -EMFILE;
	}
	*created = worker;
	return 0;
}

int worker_start(struct worker *worker)
{
	pthread_attr_t attributes;
	char name[16];
	int result;

	/* A program's thread that asked epoll would take events from our sleeping thread. */
	worker->doorbells.may_park = worker->mode != WORKER_ASSISTED;
	if (worker->mode == WORKER_LCORE) {
		worker->running = true;
		return 0;
	}
	/* On a single CPU, the peer could not reply during a loan. */
	worker->doorbells.wants_loans = worker->mode == WORKER_THREAD && worker->cpu < 0 &&
					!worker->waiter.busy_poll &&
					worker->waiter.has_several_cpus;
	pthread_attr_init(&attributes);
	if (worker->cpu >= 0) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(worker->cpu, &cpus);
		pthread_attr_setaffinity_np(&attributes, sizeof(cpus), &cpus);
	}
	result = pthread_create(&worker->thread, &attributes, run, worker);
	pthread_attr_destroy(&attributes);
	if (result)
		return -result;

	worker->running = true;
	snprintf(name, sizeof(name), "uroce-worker%u", worker->index % LIMIT_WORKERS);
	pthread_setname_np(worker->thread, name);
	return 0;
}

static void mark_stopping(void *arg)
{
	((struct worker *)arg)->stopping = true;
}

void worker_stop(struct worker *worker)
{
	if (!worker->running)
		return;
	worker_call(worker, mark_stopping, worker);
	if (worker->mode == WORKER_LCORE)
		run_round(worker, monotonic_ns());
	else
		pthread_join(worker->thread, NULL);
	worker->running = false;
}

void worker_destroy(struct worker *worker)
{
	waiter_fini(&worker->waiter);
	if (worker->rounds_fd >= 0) {
		munmap(worker->progress, sizeof(struct abi_rounds));
		close(worker->rounds_fd);
	}
	sem_destroy(&worker->call_done);
	/* A program's other threads may go on polling while it exits. */
	if (worker->mode != WORKER_ASSISTED)
		free(worker);
}
