/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/worker.h"

#include <errno.h>
#include <rte_lcore.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "abi/shared_memory.h"
#include "datapath/port_queue.h"
#include "dpdk/eal.h"
#include "port/ethdev/external.h"

#define NS_PER_SECOND 1000000000ULL
/* How long a worker with a core of its own goes on polling after its last work. */
#define POLL_NS 100000
/* Sleep for something that can't signal: room in the port, a free mbuf, a port's next frame. */
#define NAP_MIN_NS 20000ULL
#define NAP_MAX_NS 1000000ULL

/* How long after the program's last round the thread takes over. */
#define TAKEOVER_NS 50000ULL
/* Each look costs the program a context switch, so they grow rarer the longer it has gone on. */
#define STANDBY_SHARE 16
#define STANDBY_MAX_NS 1000000ULL
/* How long the thread stays in charge after the program has left work waiting. */
#define WARY_NS 1000000ULL
/* How long after the last work a program that polls may keep its core. */
#define SPIN_NS 20000ULL
/* A round that takes this long is not just waiting for a CPU. */
#define STUCK_NS (2 * NS_PER_SECOND)
#define STUCK_POLL_NS 10000000ULL

static struct timespec as_timespec(uint64_t ns)
{
	return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

static bool serve_call(struct worker *worker)
{
	const struct worker_call *call = atomic_load_explicit(&worker->call, memory_order_relaxed);

	if (unlikely(call))
		call = atomic_exchange(&worker->call, NULL);
	if (likely(!call))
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

static void end_round(struct worker *worker)
{
	atomic_store_explicit(&worker->progress->sequence, 2 * worker->rounds,
			      memory_order_release);
}

/* Frames come before timers: after a wait for the processor, the ACK is usually there already. */
static bool run_round(struct worker *worker, uint64_t now)
{
	bool worked = false;
	struct timer *timer;
	struct doorbell *doorbell;

	/* A round that had work is followed by another at once, which saves reading the clock. */
	if (worker->busy_since && now > worker->busy_since)
		worker->busy_ns += now - worker->busy_since;
	begin_round(worker, now);
	for (unsigned int i = 0; i < worker->queue_count; i++)
		worked |= port_queue_receive(worker->queues[i], now);
	while ((timer = wheel_pop(&worker->wheel, now)))
		port_queue_expire(timer);
	LIST_FOREACH(doorbell, &worker->doorbells, link)
		worked |= doorbell_poll(doorbell, now);
	for (unsigned int i = 0; i < worker->queue_count; i++)
		worked |= port_queue_transmit(worker->queues[i]);
	end_round(worker);
	worker->busy_since = worked ? now : 0;
	return serve_call(worker) || worked;
}

/* Returns false if a port or a client won't signal. Whoever brings work after this sees that we
 * sleep. */
static bool announce_sleep(struct worker *worker)
{
	bool signalled = true;
	struct doorbell *doorbell;

	atomic_store_explicit(&worker->waiter.asleep, true, memory_order_relaxed);
	LIST_FOREACH(doorbell, &worker->doorbells, link)
		signalled &= abi_doorbell_announce_sleep(doorbell->shared);
	for (unsigned int i = 0; i < worker->queue_count; i++)
		signalled &= port_queue_prepare_sleep(worker->queues[i]);
	atomic_thread_fence(memory_order_seq_cst);
	return signalled;
}

/* The clients' flags stay set: clearing them all costs more than one needless write each. */
static void announce_awake(struct worker *worker)
{
	atomic_store_explicit(&worker->waiter.asleep, false, memory_order_relaxed);
	for (unsigned int i = 0; i < worker->queue_count; i++)
		port_queue_resume(worker->queues[i]);
}

/* Setting a timer is dear, above all in a VM, so one that is early enough is left to fire. */
static void set_alarm(struct worker *worker, uint64_t now, uint64_t deadline)
{
	const struct itimerspec when = {.it_value = as_timespec(deadline)};

	if (!deadline || (worker->timer_set_for > now && worker->timer_set_for <= deadline))
		return;
	timerfd_settime(worker->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
	worker->timer_set_for = deadline;
}

static bool is_held_up(const struct worker *worker)
{
	for (unsigned int i = 0; i < worker->queue_count; i++) {
		if (port_queue_is_blocked(worker->queues[i]))
			return true;
	}
	return false;
}

/* Returns 0 if nothing is due. */
static uint64_t next_deadline(struct worker *worker)
{
	const uint64_t timers = wheel_deadline(&worker->wheel);
	uint64_t deadline = timers ? timers : UINT64_MAX;

	for (unsigned int i = 0; i < worker->queue_count; i++)
		deadline = RTE_MIN(deadline, port_queue_deadline(worker->queues[i]));
	return deadline == UINT64_MAX ? 0 : deadline;
}

/* When the thread is due to take over, or 0 if it is in charge already. */
static uint64_t takeover_time(const struct worker *worker, uint64_t now)
{
	const uint64_t due =
		atomic_load_explicit(&worker->assisted_at, memory_order_relaxed) + TAKEOVER_NS;

	return due > now && now >= worker->wary_until ? due : 0;
}

/* Takes the lock, once the program has stopped running rounds. Nothing signals us meanwhile. */
static void stand_by(struct worker *worker)
{
	const uint64_t since = worker->mode == WORKER_ASSISTED ? monotonic_ns() : 0;

	atomic_store(&worker->waiter.asleep, false);
	if (!since || since < worker->wary_until) {
		pthread_mutex_lock(&worker->lock);
		return;
	}
	for (uint64_t now = since;; now = monotonic_ns()) {
		const uint64_t due = takeover_time(worker, now);
		const uint64_t nap = RTE_MIN((now - since) / STANDBY_SHARE, STANDBY_MAX_NS);
		struct timespec until;

		/* A program that holds the lock has not stopped, however long its round takes. */
		if (!due && pthread_mutex_trylock(&worker->lock) == 0)
			return;
		until = as_timespec(RTE_MAX(due ? due : now + TAKEOVER_NS, now + nap));
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
		worker->took_over = true;
	}
}

/* The descriptors are edge-triggered, so none has to be read. */
static void wait_for_work(struct worker *worker, uint64_t now, uint64_t nap)
{
	const uint64_t timers = next_deadline(worker);
	struct epoll_event signals[16];

	set_alarm(worker, now, nap && (!timers || now + nap < timers) ? now + nap : timers);
	worker->sleeps++;
	pthread_mutex_unlock(&worker->lock);
	epoll_wait(worker->waiter.epoll_fd, signals, RTE_DIM(signals), -1);
	stand_by(worker);
}

/* Returns true if the last look found work after all. */
static bool try_to_sleep(struct worker *worker, uint64_t now, uint64_t idle_ns)
{
	const bool signalled = announce_sleep(worker);
	const bool worked = run_round(worker, now);
	const uint64_t nap = NAP_MIN_NS + RTE_MIN(idle_ns / 4, NAP_MAX_NS - NAP_MIN_NS);

	if (!worked)
		wait_for_work(worker, now, !signalled || is_held_up(worker) ? nap : 0);
	announce_awake(worker);
	return worked;
}

static void take_step(struct worker *worker, uint64_t now)
{
	const uint64_t patience = worker->cpu < 0 ? 0 : POLL_NS;
	const uint64_t idle_ns = now - worker->worked_at;
	const bool worked = run_round(worker, now);

	/* Such a program waits on its memory or on an event, and is better served by signals. */
	if (unlikely(worker->took_over) && worked)
		worker->wary_until = now + WARY_NS;
	worker->took_over = false;

	if (worked || (!worker->busy_poll && idle_ns >= patience &&
		       now >= worker->waiter.polls_until && try_to_sleep(worker, now, idle_ns)))
		worker->worked_at = now;
}

/* The thread holds the lock whenever it is awake. */
static void *run(void *arg)
{
	struct worker *worker = arg;

	prctl(PR_SET_TIMERSLACK, 1UL);
	/* This gives the thread its mempool caches. It works without them, only slower. */
	rte_thread_register();
	pthread_mutex_lock(&worker->lock);
	worker->worked_at = monotonic_ns();
	while (!worker->stopping) {
		const uint64_t now = monotonic_ns();

		if (takeover_time(worker, now)) {
			pthread_mutex_unlock(&worker->lock);
			stand_by(worker);
		} else {
			take_step(worker, now);
		}
	}
	run_round(worker, monotonic_ns()); /* sends the last farewells */
	pthread_mutex_unlock(&worker->lock);
	rte_thread_unregister();
	return NULL;
}

/* A sleeping thread knows nothing of the work and the timers that another's round leaves. */
static void hand_back(struct worker *worker, uint64_t now)
{
	if (run_round(worker, now) || is_held_up(worker))
		waiter_wake(&worker->waiter);
	else
		set_alarm(worker, now, next_deadline(worker));
}

static enum abi_assistance assist(struct worker *worker, uint64_t now)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	eal_take_turn(&worker->assistant_lcore);
	if (run_round(worker, now)) {
		now = worker->worked_at = monotonic_ns();
		atomic_store_explicit(&worker->assisted_at, now, memory_order_relaxed);
		if (atomic_load(&worker->waiter.asleep))
			hand_back(worker, now);
	} else if (atomic_load(&worker->waiter.asleep)) {
		set_alarm(worker, now, next_deadline(worker));
	}
	pthread_setcancelstate(cancel_state, NULL);
	return now < worker->worked_at + SPIN_NS ? ABI_ASSIST_BUSY : ABI_ASSIST_IDLE;
}

enum abi_assistance worker_assist(struct worker *worker)
{
	const uint64_t now = monotonic_ns();
	enum abi_assistance result = ABI_ASSIST_REFUSED;

	if (worker->stopping)
		return result;
	atomic_store_explicit(&worker->assisted_at, now, memory_order_relaxed);
	if (pthread_mutex_trylock(&worker->lock) != 0)
		return result;
	if (!worker->stopping)
		result = assist(worker, now);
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

/* The thread that would run the next round may be the very one that waits for us. */
static bool serve_own_call(struct worker *worker)
{
	if (pthread_mutex_trylock(&worker->lock) != 0)
		return false;
	serve_call(worker);
	pthread_mutex_unlock(&worker->lock);
	return true;
}

/* Returns false if it has taken the call back from a worker that is stuck. */
static bool await_call(struct worker *worker, bool may_give_up)
{
	const bool has_thread_only = worker->mode == WORKER_THREAD;

	while (has_thread_only ? may_give_up : !serve_own_call(worker)) {
		const struct timespec until = as_timespec(
			monotonic_ns() + (has_thread_only ? STUCK_POLL_NS : NAP_MIN_NS));

		if (may_give_up && worker_round_age(worker) > STUCK_NS &&
		    atomic_exchange(&worker->call, NULL))
			return false;
		if (sem_clockwait(&worker->call_done, CLOCK_MONOTONIC, &until) == 0)
			return true;
	}
	while (sem_wait(&worker->call_done) < 0)
		continue;
	return true;
}

static void make_call(struct worker *worker, const struct worker_call *call, bool only_reads)
{
	if (worker->running) {
		atomic_store_explicit(&worker->call, call, memory_order_release);
		waiter_wake(&worker->waiter);
		if (await_call(worker, only_reads))
			return;
	}
	call->function(call->arg);
}

void worker_call(struct worker *worker, void (*function)(void *arg), void *arg)
{
	make_call(worker, &(struct worker_call){function, arg}, false);
}

void worker_inspect(struct worker *worker, void (*function)(void *arg), void *arg)
{
	make_call(worker, &(struct worker_call){function, arg}, true);
}

uint64_t worker_round_age(const struct worker *worker)
{
	const uint64_t began_at = worker->progress->sequence % 2 ? worker->round_began_at : 0;

	return began_at ? monotonic_ns() - began_at : 0;
}

static void link_doorbell(void *arg)
{
	struct doorbell *doorbell = arg;

	LIST_INSERT_HEAD(&doorbell->pq->worker->doorbells, doorbell, link);
}

static void unlink_doorbell(void *arg)
{
	LIST_REMOVE((struct doorbell *)arg, link);
}

int worker_add_doorbell(struct worker *worker, struct doorbell *doorbell)
{
	const int result = waiter_watch(&worker->waiter, doorbell->wake_fd);

	if (worker->mode == WORKER_THREAD && worker->cpu < 0 && !worker->busy_poll)
		doorbell_invite_loans(doorbell);
	if (!result)
		worker_call(worker, link_doorbell, doorbell);
	return result;
}

void worker_remove_doorbell(struct worker *worker, struct doorbell *doorbell)
{
	/* Closing our descriptor would not do this, while the client holds another. */
	epoll_ctl(worker->waiter.epoll_fd, EPOLL_CTL_DEL, doorbell->wake_fd, NULL);
	worker_call(worker, unlink_doorbell, doorbell);
}

struct port_queue *worker_add_queue(struct worker *worker, struct dp_device *device,
				    const struct pools *pools)
{
	struct port_queue *pq = port_queue_create(device, &worker->waiter, &worker->wheel, pools);

	if (!pq)
		return NULL;
	pq->worker = worker;
	/* An engine inside a program may end with it at any moment, and must owe no ACK then. */
	pq->transport.delays_acks = worker->mode == WORKER_THREAD && !worker->busy_poll;
	worker->queues[worker->queue_count++] = pq;
	return pq;
}

static int count_cpus(void)
{
	cpu_set_t cpus;

	/* That fails only where there are more than the set holds. */
	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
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
		.waiter.cpu_count = count_cpus(),
		.busy_poll = busy_poll,
		.assistant_lcore = LCORE_ID_ANY,
		.created_at = monotonic_ns(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.waiter.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
		.waiter.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	wheel_init(&worker->wheel);
	sem_init(&worker->call_done, 0, 0);
	worker->rounds_fd =
		abi_memory_publish("uroce-rounds", sizeof(struct abi_rounds), &progress);
	worker->progress = progress;
	if (worker->rounds_fd < 0 || waiter_watch(&worker->waiter, worker->timer_fd) ||
	    waiter_watch(&worker->waiter, worker->waiter.wake_fd)) {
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

	if (worker->mode == WORKER_LCORE) {
		worker->running = true;
		return 0;
	}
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
	close(worker->waiter.epoll_fd);
	close(worker->timer_fd);
	close(worker->waiter.wake_fd);
	if (worker->rounds_fd >= 0) {
		munmap(worker->progress, sizeof(struct abi_rounds));
		close(worker->rounds_fd);
	}
	sem_destroy(&worker->call_done);
	/* A program's other threads may go on polling while it exits. */
	if (worker->mode != WORKER_ASSISTED)
		free(worker);
}
