/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/queue/doorbell.h"

#include <sched.h>
#include <sys/eventfd.h>

#include "abi/doorbell.h"
#include "abi/loan.h"

/* Wasted loans make the next ones rarer, down to one chance in 2 to this power. */
#define DOUBT_MAX 10
#define CALL_INTERVAL 256
/* More rings than this with no poll between them are taken for a series. */
#define SERIES_RINGS 2

static void wake(struct client_worker *worker, bool more_coming)
{
	if (abi_doorbell_must_wake(worker->doorbell, more_coming))
		eventfd_write(worker->wake_fd, 1);
}

void client_ring(struct client_context *context, uint32_t worker_index, uint32_t qpn)
{
	struct client_worker *worker = &context->workers[worker_index];
	const uint32_t slot = atomic_fetch_add_explicit(&worker->rung, 1, memory_order_relaxed);
	const uint32_t rings =
		atomic_load_explicit(&context->rings_since_poll, memory_order_relaxed);

	/* Whoever filled the doorbell has woken the worker, which will empty it. */
	while (!abi_doorbell_ring(worker->doorbell, slot, qpn)) {
		if (client_check_gone(context))
			return;
		sched_yield();
	}
	if (client_assist(context) != ABI_ASSIST_REFUSED)
		return;
	atomic_store_explicit(&context->rings_since_poll, rings + 1, memory_order_relaxed);
	atomic_store_explicit(&context->last_rung, worker, memory_order_relaxed);
	wake(worker, rings >= SERIES_RINGS);
}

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

static bool lend_core(struct client_worker *worker)
{
	_Atomic uint32_t *loan = &worker->doorbell->loan;
	const int cpu = sched_getcpu();

	if (atomic_load_explicit(loan, memory_order_relaxed) == ABI_LOAN_UNWANTED ||
	    !is_worth_trying(worker, cpu))
		return false;
	atomic_store_explicit(&worker->doorbell->lent_cpu, cpu, memory_order_relaxed);
	atomic_store(loan, ABI_LOAN_OPEN);
	wake(worker, false);
	abi_loan_await(loan);
	learn(worker, atomic_load(loan));
	return true;
}

bool client_urge_worker(struct client_context *context, bool may_lend)
{
	struct client_worker *worker =
		atomic_load_explicit(&context->last_rung, memory_order_relaxed);

	if (!worker)
		return false;
	atomic_store_explicit(&context->last_rung, NULL, memory_order_relaxed);
	if (may_lend && lend_core(worker))
		return true;
	if (atomic_load(&worker->doorbell->asleep) == ABI_NAPPING)
		wake(worker, false);
	return false;
}
