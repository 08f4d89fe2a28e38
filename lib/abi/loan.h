/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program that polls in vain after posting lends its core to the worker.
 *
 * With two programs and two daemons on two cores, each message would otherwise wake a worker on the
 * other core, and that interrupt costs more than all the rest. A worker with a loan polls the port
 * instead. It wakes the lender as soon as any frame arrives, and after LOAN_NS at the latest.
 * sched_yield() can't do this: it passes the core only within one scheduling group.
 */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LOAN_NS 50000
/* The lender's own limit, for a worker that has died. A timer within a tick would cost more. */
#define LOAN_ABANDONED_NS 10000000

enum abi_loan {
	ABI_LOAN_UNWANTED, /* the worker is in no need of a core */
	ABI_LOAN_REPAID,   /* also before the first loan */
	ABI_LOAN_WASTED,   /* the last one ran out with no frame */
	ABI_LOAN_OPEN,
};

static inline void abi_loan_await(_Atomic uint32_t *loan)
{
	syscall(SYS_futex, loan, FUTEX_WAIT, ABI_LOAN_OPEN,
		&(struct timespec){.tv_nsec = LOAN_ABANDONED_NS});
}

static inline void abi_loan_end(_Atomic uint32_t *loan, enum abi_loan outcome)
{
	atomic_store(loan, outcome);
	syscall(SYS_futex, loan, FUTEX_WAKE, INT32_MAX);
}
