/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/doorbell.h"

#include "abi/loan.h"
#include "datapath/port_queue.h"

#define DOORBELL_BURST 64
/* With fewer, the peer can't answer while we poll. With more, the worker finds an idle one. */
#define LOAN_CPUS 2
/* A move is dear, so no client may ask for one all the time. */
#define MOVE_INTERVAL_NS 1000000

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

/* On any other core, polling would keep the peer from answering. */
static void move_to_lent_core(struct doorbell *doorbell, uint64_t now)
{
	struct abi_doorbell *shared = doorbell->shared;
	const int cpu = atomic_load_explicit(&shared->lent_cpu, memory_order_relaxed);
	cpu_set_t allowed, lent;

	if (cpu == sched_getcpu() || now < doorbell->moved_at + MOVE_INTERVAL_NS ||
	    sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
	    !CPU_ISSET((size_t)cpu, &allowed))
		return;
	doorbell->moved_at = now;
	CPU_ZERO(&lent);
	CPU_SET(cpu, &lent);
	sched_setaffinity(0, sizeof(lent), &lent);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	atomic_store_explicit(&shared->worker_cpu, cpu, memory_order_relaxed);
}

static bool mind_loan(struct doorbell *doorbell, uint64_t now)
{
	const bool answered = doorbell->pq->bursts != doorbell->bursts_when_rung;
	const bool is_new = !doorbell->loan_ends;

	if (is_new) {
		if (!answered)
			move_to_lent_core(doorbell, now);
		doorbell->loan_ends = monotonic_ns() + LOAN_NS;
		doorbell->pq->waiter->loans++;
	}
	if (answered || now >= doorbell->loan_ends) {
		doorbell->loan_ends = 0;
		abi_loan_end(&doorbell->shared->loan, answered ? ABI_LOAN_REPAID : ABI_LOAN_WASTED);
	} else {
		waiter_poll_until(doorbell->pq->waiter, now + 1);
	}
	return is_new;
}

bool doorbell_poll(struct doorbell *doorbell, uint64_t now)
{
	/* Read first, so that the ring that came before the loan is seen too. */
	const uint32_t loan = atomic_load_explicit(&doorbell->shared->loan, memory_order_acquire);
	const bool rung = take_rings(doorbell);

	if (rung) {
		doorbell->bursts_when_rung = doorbell->pq->bursts;
		if (doorbell->borrows)
			atomic_store_explicit(&doorbell->shared->worker_cpu, sched_getcpu(),
					      memory_order_relaxed);
	}
	return (loan == ABI_LOAN_OPEN && doorbell->borrows && mind_loan(doorbell, now)) || rung;
}

void doorbell_invite_loans(struct doorbell *doorbell)
{
	doorbell->borrows = doorbell->pq->waiter->cpu_count == LOAN_CPUS;
	if (doorbell->borrows)
		atomic_store(&doorbell->shared->loan, ABI_LOAN_REPAID);
}
