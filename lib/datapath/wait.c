/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/wait.h"

#include <errno.h>
#include <rte_common.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

bool waiter_should_sleep(struct waiter *waiter, uint64_t now, bool worked)
{
	/* A program that leaves work behind waits on its memory or on an event, not by polling. */
	if (waiter->stood_by && worked)
		waiter->in_charge_until = now + WAIT_IDLE_NS;
	waiter->stood_by = false;

	if (worked)
		waiter->worked_at = now;
	if (worked || waiter->busy_poll || now < waiter->polls_until)
		return false;
	return !waiter->pinned || now >= waiter->worked_at + WAIT_POLL_NS;
}

/* A stream's sender should not have to wake us, but on a single CPU it can't send while we poll. */
void waiter_note_frames(struct waiter *waiter, uint32_t count, uint64_t now)
{
	if (now > waiter->stream_at + WAIT_PAUSE_NS)
		waiter->stream_frames = 0;
	waiter->stream_frames += count;
	waiter->stream_at = now;
	if (waiter->stream_frames >= WAIT_STREAM_FRAMES && waiter->has_several_cpus)
		waiter->polls_until = monotonic_ns() + WAIT_POLL_NS;
}

/* Setting a timer is expensive, above all in a VM, so one that is early enough is left to fire. */
void waiter_set_alarm(struct waiter *waiter, uint64_t now, uint64_t deadline)
{
	if (deadline == UINT64_MAX ||
	    (waiter->timer_set_for > now && waiter->timer_set_for <= deadline))
		return;
	timerfd_settime(waiter->timer_fd, TFD_TIMER_ABSTIME,
			&(struct itimerspec){.it_value = as_timespec(deadline)}, NULL);
	waiter->timer_set_for = deadline;
}

/* The descriptors are edge-triggered, so none has to be read. */
int waiter_sleep(struct waiter *waiter, pthread_mutex_t *lock, uint64_t now, uint64_t deadline,
		 bool nap, struct epoll_event events[WAITER_EVENTS])
{
	int count;

	if (nap)
		deadline = RTE_MIN(deadline, now + wait_nap_ns(now - waiter->worked_at));
	waiter_set_alarm(waiter, now, deadline);
	waiter->sleeps++;
	pthread_mutex_unlock(lock);
	count = epoll_wait(waiter->epoll_fd, events, WAITER_EVENTS, -1);
	waiter_stand_by(waiter, lock);
	return count;
}

void waiter_wake(struct waiter *waiter)
{
	atomic_thread_fence(memory_order_seq_cst);
	if (atomic_load_explicit(&waiter->asleep, memory_order_relaxed) &&
	    atomic_exchange(&waiter->asleep, false))
		eventfd_write(waiter->wake_fd, 1);
}

static uint64_t takeover_time(const struct waiter *waiter)
{
	return atomic_load_explicit(&waiter->assisted_at, memory_order_relaxed) + WAIT_REPLY_NS;
}

bool waiter_should_stand_by(const struct waiter *waiter, uint64_t now)
{
	return now < takeover_time(waiter) && now >= waiter->in_charge_until;
}

/* Nothing signals the thread meanwhile, and each look costs the program a context switch. */
void waiter_stand_by(struct waiter *waiter, pthread_mutex_t *lock)
{
	const bool assisted = atomic_load_explicit(&waiter->assisted_at, memory_order_relaxed);
	const uint64_t since = assisted ? monotonic_ns() : 0;

	atomic_store(&waiter->asleep, false);
	if (!assisted || since < waiter->in_charge_until) {
		pthread_mutex_lock(lock);
		return;
	}
	/* A program that holds the lock has not stopped, however long its round takes. */
	for (uint64_t now = since;
	     waiter_should_stand_by(waiter, now) || pthread_mutex_trylock(lock) != 0;
	     now = monotonic_ns()) {
		const struct timespec until =
			as_timespec(RTE_MAX(takeover_time(waiter), now + wait_nap_ns(now - since)));

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
		waiter->stood_by = true;
	}
}

/* A move is expensive, so clients can't ask for one all the time. */
bool waiter_move_to(struct waiter *waiter, int cpu, uint64_t now)
{
	cpu_set_t allowed, lent;

	if (cpu == sched_getcpu() || now < waiter->moved_at + WAIT_IDLE_NS ||
	    sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
	    !CPU_ISSET((size_t)cpu, &allowed))
		return false;
	waiter->moved_at = now;
	CPU_ZERO(&lent);
	CPU_SET(cpu, &lent);
	sched_setaffinity(0, sizeof(lent), &lent);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return true;
}

int waiter_watch(struct waiter *waiter, int fd, void *data)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.ptr = data};

	return epoll_ctl(waiter->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? -errno : 0;
}

int waiter_init(struct waiter *waiter, bool pinned, bool busy_poll)
{
	cpu_set_t cpus;

	*waiter = (struct waiter){
		.pinned = pinned,
		.busy_poll = busy_poll,
		/* The call fails only where there are more than the set holds. */
		.has_several_cpus =
			sched_getaffinity(0, sizeof(cpus), &cpus) != 0 || CPU_COUNT(&cpus) > 1,
		.worked_at = monotonic_ns(),
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	return waiter_watch(waiter, waiter->timer_fd, NULL)
		       ?: waiter_watch(waiter, waiter->wake_fd, NULL);
}

void waiter_fini(struct waiter *waiter)
{
	close(waiter->epoll_fd);
	close(waiter->timer_fd);
	close(waiter->wake_fd);
}
