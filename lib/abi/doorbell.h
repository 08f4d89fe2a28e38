/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a client tells a worker which QPs have new requests. There is one doorbell, and one eventfd,
 * for each pair of client and worker.
 *
 * The client stores a QP number in the next slot, once that slot is zero. The worker takes slots in
 * order and zeroes them. Before it sleeps, or stops polling an idle doorbell, it sets `asleep`
 * and looks once more. A client that finds `asleep` set after ringing clears it and writes to the
 * eventfd.
 *
 * Where no CPU is idle, waking a worker on another CPU costs more than the rest of a message. So a
 * client may lend its own: it waits on the futex `loan` while the worker polls the port there,
 * until a completion or a WRITE arrives. sched_yield() can't do this, as it passes the CPU only
 * within a scheduling group.
 */
#pragma once

#include "abi/queue.h"

#define ABI_DOORBELL_SLOTS 4096

enum abi_loan {
	ABI_LOAN_UNWANTED,
	ABI_LOAN_REPAID, /* One of those ended the last loan, or there has been none. */
	ABI_LOAN_WASTED, /* The last loan ran out. */
	ABI_LOAN_OPEN,
};

struct abi_doorbell {
	alignas(CACHE_LINE) _Atomic uint32_t asleep;
	_Atomic uint32_t loan;	    /* enum abi_loan */
	_Atomic int32_t lent_cpu;   /* or -1, to leave the worker where it is */
	_Atomic int32_t worker_cpu; /* Where the worker last took a ring, if it wants loans. */
	alignas(CACHE_LINE) _Atomic uint32_t qpns[ABI_DOORBELL_SLOTS];
};

/* What the engine shares with a client from the moment that it opens a device. */
struct abi_context {
	struct abi_staging staging;
	struct abi_doorbell doorbells[]; /* one for each worker */
};

/* Returns false if the worker has yet to empty this slot. */
static inline bool abi_doorbell_ring(struct abi_doorbell *doorbell, uint32_t index, uint32_t qpn)
{
	uint32_t empty = 0;

	return atomic_compare_exchange_strong(&doorbell->qpns[index % ABI_DOORBELL_SLOTS], &empty,
					      qpn);
}

/* After ringing: true if the caller must write to the eventfd. */
static inline bool abi_doorbell_must_wake(struct abi_doorbell *doorbell)
{
	return atomic_load(&doorbell->asleep) && atomic_exchange(&doorbell->asleep, false);
}

/* The worker's last look must follow a full barrier. */
static inline void abi_doorbell_announce_sleep(struct abi_doorbell *doorbell)
{
	if (!atomic_load_explicit(&doorbell->asleep, memory_order_relaxed))
		atomic_store_explicit(&doorbell->asleep, true, memory_order_relaxed);
}

/* Returns 0 if nothing has rung. */
static inline uint32_t abi_doorbell_take(struct abi_doorbell *doorbell, uint32_t index)
{
	_Atomic uint32_t *slot = &doorbell->qpns[index % ABI_DOORBELL_SLOTS];
	const uint32_t qpn = atomic_load_explicit(slot, memory_order_acquire);

	if (qpn)
		atomic_store_explicit(slot, 0, memory_order_relaxed);
	return qpn;
}
