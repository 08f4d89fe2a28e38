/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/loan.h"

#include <sched.h>
#include <sys/eventfd.h>

#include "abi/doorbell.h"
#include "abi/loan.h"

/* Wasted loans make the next ones rarer, down to one chance in 2 to this power. */
#define DOUBT_MAX 10
#define CALL_INTERVAL 256

static void learn(struct client_worker *worker, uint32_t outcome)
{
	const uint32_t doubt = atomic_load_explicit(&worker->doubt, memory_order_relaxed);

	atomic_store_explicit(&worker->doubt,
			      outcome == ABI_LOAN_REPAID ? doubt / 2 : doubt + (doubt < DOUBT_MAX),
			      memory_order_relaxed);
}

/*
 * A worker that runs elsewhere may have an idle core there, or may be in the way of the peer's
 * program. A rare loan calls it over, and it stays only in the second case. One wasted loan in a
 * while says nothing: the peer may have lost its core for a moment.
 */
static bool is_worth_trying(const struct client_worker *worker, int cpu)
{
	const uint32_t doubt = atomic_load_explicit(&worker->doubt, memory_order_relaxed);
	const uint32_t rung = atomic_load_explicit(&worker->rung, memory_order_relaxed);

	if (cpu != atomic_load_explicit(&worker->doorbell->worker_cpu, memory_order_relaxed))
		return rung % CALL_INTERVAL == 0;
	return doubt < 3 || rung % (1U << doubt) < 8;
}

bool client_lend_core(struct client_context *context)
{
	struct client_worker *worker =
		atomic_load_explicit(&context->last_rung, memory_order_relaxed);
	_Atomic uint32_t *loan;
	int cpu;

	if (!worker)
		return false;
	atomic_store_explicit(&context->last_rung, NULL, memory_order_relaxed);
	loan = &worker->doorbell->loan;
	cpu = sched_getcpu();
	if (atomic_load_explicit(loan, memory_order_relaxed) == ABI_LOAN_UNWANTED ||
	    !is_worth_trying(worker, cpu))
		return false;

	atomic_store_explicit(&worker->doorbell->lent_cpu, cpu, memory_order_relaxed);
	atomic_store(loan, ABI_LOAN_OPEN);
	if (abi_doorbell_must_wake(worker->doorbell))
		eventfd_write(worker->wake_fd, 1);
	abi_loan_await(loan);
	learn(worker, atomic_load(loan));
	return true;
}
