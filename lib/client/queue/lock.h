/* SPDX-License-Identifier: BSD-3-Clause */
/* The lock of one queue: a single atomic operation when it is free. */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

struct client_lock {
	atomic_bool held;
};

static inline void client_lock(struct client_lock *lock)
{
	/* The holder may be waiting for this very core, so a waiter gives it up. */
	while (atomic_exchange_explicit(&lock->held, true, memory_order_acquire))
		while (atomic_load_explicit(&lock->held, memory_order_relaxed))
			sched_yield();
}

static inline void client_unlock(struct client_lock *lock)
{
	atomic_store_explicit(&lock->held, false, memory_order_release);
}
