/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/queue/doorbell.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/doorbell.h"
#include "abi/wait.h"

/* The lender's own limit, for a worker that has died. A timer within a tick would cost more. */
#define LOAN_TIMEOUT_NS 10000000

static void wake(struct client_worker *worker)
{
	if (abi_doorbell_must_wake(worker->doorbell))
		eventfd_write(worker->wake_fd, 1);
}

void client_ring(struct client_context *context, uint32_t worker_index, uint32_t qpn,
		 enum abi_occasion occasion)
{
	struct client_worker *worker = &context->workers[worker_index];
	const uint32_t slot = atomic_fetch_add_explicit(&worker->rung, 1, memory_order_relaxed);

	/* Whoever filled the doorbell has woken the worker, which will empty it. */
	while (!abi_doorbell_ring(worker->doorbell, slot, qpn)) {
		if (client_check_gone(context))
			return;
		sched_yield();
	}
	if (client_assist(context, occasion) != ABI_ASSIST_REFUSED)
		return;
	atomic_store_explicit(&context->last_rung, worker, memory_order_relaxed);
	wake(worker);
}

/*
 * Loans that don't pay make the next ones rarer. Several are tried in a row, since the peer may
 * have lost its CPU for a moment.
 *
 * A worker on another CPU may have found an idle one, or may be in the peer's way. A single loan
 * calls it over. It pays only if the worker stays, which it does only if no CPU is idle.
 */
bool client_lend_cpu(struct client_worker *worker, bool has_backlog)
{
	struct abi_doorbell *doorbell = worker->doorbell;
	const int cpu = sched_getcpu();
	const bool is_here =
		cpu == atomic_load_explicit(&doorbell->worker_cpu, memory_order_relaxed);
	uint32_t backoff = atomic_load_explicit(&worker->loan_backoff, memory_order_relaxed);
	const bool is_due =
		atomic_load_explicit(&worker->rung, memory_order_relaxed) % (1U << backoff) <
		(is_here ? 8 : 1);

	if (atomic_load_explicit(&doorbell->loan, memory_order_relaxed) == ABI_LOAN_UNWANTED ||
	    (!is_due && !has_backlog))
		return false;
	atomic_store_explicit(&doorbell->lent_cpu, is_due ? cpu : -1, memory_order_relaxed);
	atomic_store(&doorbell->loan, ABI_LOAN_OPEN);
	wake(worker);
	syscall(SYS_futex, &doorbell->loan, FUTEX_WAIT, ABI_LOAN_OPEN,
		&(struct timespec){.tv_nsec = LOAN_TIMEOUT_NS});

	if (is_here && atomic_load(&doorbell->loan) == ABI_LOAN_REPAID)
		backoff /= 2;
	else if (is_due && 1U << backoff < WAIT_BACKOFF_MAX)
		backoff++;
	atomic_store_explicit(&worker->loan_backoff, backoff, memory_order_relaxed);
	return true;
}
