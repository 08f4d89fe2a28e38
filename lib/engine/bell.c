/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/bell.h"

#include "abi/loan.h"
#include "engine/station.h"

#define DOORBELL_BURST 64
/* With fewer, the peer can't answer while we poll. With more, nobody waits for a core. */
#define LOAN_CPUS_MIN 2
#define LOAN_CPUS_MAX 3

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

static bool mind_loan(struct bell *bell, uint64_t now)
{
	const bool answered = bell->station->bursts != bell->bursts_when_rung;
	const bool is_new = !bell->loan_ends;

	if (is_new) {
		bell->loan_ends = now + LOAN_NS;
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
	const bool lent =
		atomic_load_explicit(&bell->shared->loan, memory_order_acquire) == ABI_LOAN_OPEN;
	const bool rung = take_rings(bell);

	if (rung)
		bell->bursts_when_rung = bell->station->bursts;
	return (lent && mind_loan(bell, now)) || rung;
}

void bell_invite_loans(struct bell *bell)
{
	const struct worker *worker = bell->station->worker;
	cpu_set_t cpus;

	if (worker->drive == DRIVE_THREAD && worker->cpu < 0 && !worker->busy_poll &&
	    sched_getaffinity(0, sizeof(cpus), &cpus) == 0 && CPU_COUNT(&cpus) >= LOAN_CPUS_MIN &&
	    CPU_COUNT(&cpus) <= LOAN_CPUS_MAX)
		atomic_store(&bell->shared->loan, ABI_LOAN_REPAID);
}
