/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/doorbell.h"

#include "abi/loan.h"
#include "datapath/port_queue.h"

#define DOORBELL_BURST 64
/* With fewer, the peer can't answer while we poll. With more, the worker finds an idle one. */
#define LOAN_CPUS 2
/* A move is dear, so no client may ask for one all the time. */
#define MOVE_INTERVAL_NS 1000000

static bool take_rings(struct bell *bell)
{
	unsigned int taken = 0;
	uint32_t qpn;

	while (taken < DOORBELL_BURST && (qpn = abi_doorbell_take(bell->shared, bell->index))) {
		bell->index++;
		taken++;
		station_doorbell(bell->station, bell->client, qpn);
	}
	return taken > 0;
}

/* On any other core, polling would keep the peer from answering. */
static void move_to_lent_core(struct bell *bell, uint64_t now)
{
	struct abi_doorbell *shared = bell->shared;
	const int cpu = atomic_load_explicit(&shared->lent_cpu, memory_order_relaxed);
	cpu_set_t allowed, lent;

	if (cpu == sched_getcpu() || now < bell->moved_at + MOVE_INTERVAL_NS ||
	    sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
	    !CPU_ISSET((size_t)cpu, &allowed))
		return;
	bell->moved_at = now;
	CPU_ZERO(&lent);
	CPU_SET(cpu, &lent);
	sched_setaffinity(0, sizeof(lent), &lent);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	atomic_store_explicit(&shared->worker_cpu, cpu, memory_order_relaxed);
}

static bool mind_loan(struct bell *bell, uint64_t now)
{
	const bool answered = bell->station->bursts != bell->bursts_when_rung;
	const bool is_new = !bell->loan_ends;

	if (is_new) {
		if (!answered)
			move_to_lent_core(bell, now);
		bell->loan_ends = monotonic_ns() + LOAN_NS;
		bell->station->worker->loans++;
	}
	if (answered || now >= bell->loan_ends) {
		bell->loan_ends = 0;
		abi_loan_end(&bell->shared->loan, answered ? ABI_LOAN_REPAID : ABI_LOAN_WASTED);
	} else {
		worker_poll_until(bell->station->worker, now + 1);
	}
	return is_new;
}

bool bell_answer(struct bell *bell, uint64_t now)
{
	/* Read first, so that the ring that came before the loan is seen too. */
	const uint32_t loan = atomic_load_explicit(&bell->shared->loan, memory_order_acquire);
	const bool rung = take_rings(bell);

	if (rung) {
		bell->bursts_when_rung = bell->station->bursts;
		if (bell->borrows)
			atomic_store_explicit(&bell->shared->worker_cpu, sched_getcpu(),
					      memory_order_relaxed);
	}
	return (loan == ABI_LOAN_OPEN && bell->borrows && mind_loan(bell, now)) || rung;
}

void bell_invite_loans(struct bell *bell)
{
	const struct worker *worker = bell->station->worker;

	bell->borrows = worker->drive == DRIVE_THREAD && worker->cpu < 0 && !worker->busy_poll &&
			worker->cpu_count == LOAN_CPUS;
	if (bell->borrows)
		atomic_store(&bell->shared->loan, ABI_LOAN_REPAID);
}
