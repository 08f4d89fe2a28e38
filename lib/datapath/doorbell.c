/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/doorbell.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DOORBELL_BURST 64

static bool take_rings(struct doorbell *doorbell)
{
	unsigned int taken = 0;
	uint32_t qpn;

	while (taken < DOORBELL_BURST &&
	       (qpn = abi_doorbell_take(doorbell->shared, doorbell->index))) {
		doorbell->index++;
		taken++;
		port_queue_doorbell(doorbell->pq, doorbell->client, qpn);
	}
	return taken > 0;
}

/* A loan lasts while the worker has work, as with a long queue of requests that are not signalled.
 */
static uint64_t loan_end(const struct doorbell *doorbell)
{
	const uint64_t worked_at = RTE_MAX(doorbell->pq->waiter->worked_at, doorbell->lent_at);

	return RTE_MIN(worked_at + WAIT_REPLY_NS, doorbell->lent_at + WAIT_PAUSE_NS);
}

/* Returns true if the loan is new. */
static bool serve_loan(struct doorbell *doorbell, uint64_t now)
{
	struct abi_doorbell *shared = doorbell->shared;
	struct waiter *waiter = doorbell->pq->waiter;
	const int cpu = atomic_load_explicit(&shared->lent_cpu, memory_order_relaxed);
	const bool replied = doorbell->has_news;
	const bool is_new = !doorbell->lent_at;

	if (is_new) {
		/* On any other CPU, polling might keep the peer from replying. */
		if (!replied && cpu >= 0 && waiter_move_to(waiter, cpu, now))
			atomic_store_explicit(&shared->worker_cpu, cpu, memory_order_relaxed);
		doorbell->lent_at = monotonic_ns();
		waiter->loans++;
	}
	if (replied || now >= loan_end(doorbell)) {
		doorbell->lent_at = 0;
		doorbell->has_news = false;
		atomic_store(&shared->loan, replied ? ABI_LOAN_REPAID : ABI_LOAN_WASTED);
		syscall(SYS_futex, &shared->loan, FUTEX_WAKE, INT32_MAX);
	} else {
		waiter->polls_until = RTE_MAX(waiter->polls_until, now + 1);
	}
	return is_new;
}

static bool poll_one(const struct doorbell_set *set, struct doorbell *doorbell, uint64_t now)
{
	/* Read first, so that the ring that came before the loan is seen too. */
	const uint32_t loan = atomic_load_explicit(&doorbell->shared->loan, memory_order_acquire);
	const bool rung = take_rings(doorbell);
	const uint64_t results = port_queue_results(doorbell->pq);

	doorbell->has_news = (doorbell->has_news && !rung) || results != doorbell->results;
	doorbell->results = results;
	if (rung) {
		doorbell->rung_at = now;
		waiter_note_post(doorbell->pq->waiter, now);
		if (set->wants_loans)
			atomic_store_explicit(&doorbell->shared->worker_cpu, sched_getcpu(),
					      memory_order_relaxed);
	}
	return (loan == ABI_LOAN_OPEN && set->wants_loans && serve_loan(doorbell, now)) || rung;
}

/* Either the last look sees a ring, or its client sees `asleep`. Returns true in the first case.
 */
static bool try_to_park(struct doorbell_set *set, struct doorbell *doorbell, uint64_t now)
{
	abi_doorbell_announce_sleep(doorbell->shared);
	atomic_thread_fence(memory_order_seq_cst);
	if (poll_one(set, doorbell, now))
		return true;
	doorbell_remove(doorbell);
	doorbell->parked = true;
	set->parked_count++;
	return false;
}

void doorbells_unpark(struct doorbell_set *set, const struct epoll_event *events, int count)
{
	for (int i = 0; set->parked_count && i < count; i++) {
		struct doorbell *doorbell = events[i].data.ptr;

		if (doorbell && doorbell->parked) {
			doorbell_remove(doorbell);
			doorbell_add(doorbell);
		}
	}
}

/* Any event counts as work: it may be a port's, which now can't end the next sleep. */
static bool poll_parked(struct doorbell_set *set, uint64_t now)
{
	struct epoll_event events[WAITER_EVENTS];
	const int count = epoll_wait(set->waiter->epoll_fd, events, WAITER_EVENTS, 0);

	/* A system call in every round would slow the busy clients down. */
	set->next_epoll_at = now + WAIT_WAKEUP_NS;
	doorbells_unpark(set, events, count);
	return count > 0;
}

bool doorbells_poll(struct doorbell_set *set, uint64_t now)
{
	bool worked = set->parked_count && now >= set->next_epoll_at && poll_parked(set, now);

	for (struct doorbell *doorbell = LIST_FIRST(&set->polled), *next; doorbell;
	     doorbell = next) {
		next = LIST_NEXT(doorbell, link);
		if (set->polled_count > DOORBELLS_ALWAYS_POLLED && set->may_park &&
		    !doorbell->lent_at && now > doorbell->rung_at + WAIT_IDLE_NS)
			worked |= try_to_park(set, doorbell, now);
		else
			worked |= poll_one(set, doorbell, now);
	}
	return worked;
}

/* The flags stay set after waking: clearing them all costs more than one needless write each. */
void doorbells_announce_sleep(struct doorbell_set *set)
{
	struct doorbell *doorbell;

	LIST_FOREACH(doorbell, &set->polled, link)
		abi_doorbell_announce_sleep(doorbell->shared);
}

void doorbell_add(void *arg)
{
	struct doorbell *doorbell = arg;
	struct doorbell_set *set = doorbell->set;

	if (set->wants_loans && !doorbell->parked)
		atomic_store(&doorbell->shared->loan, ABI_LOAN_REPAID);
	doorbell->parked = false;
	doorbell->rung_at = monotonic_ns();
	LIST_INSERT_HEAD(&set->polled, doorbell, link);
	set->polled_count++;
}

void doorbell_remove(void *arg)
{
	struct doorbell *doorbell = arg;
	struct doorbell_set *set = doorbell->set;

	if (doorbell->parked) {
		set->parked_count--;
	} else {
		LIST_REMOVE(doorbell, link);
		set->polled_count--;
	}
}
