/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a client tells a worker which QPs have new requests. There is one doorbell, and one eventfd,
 * for each pair of client and worker.
 *
 * The client stores a QP number in the next slot, once that slot is zero. The worker takes slots in
 * order and zeroes them. Before it sleeps it sets `asleep` and looks once more; a client that finds
 * `asleep` set after ringing clears it and writes to the eventfd.
 *
 * A worker that shares the client's core would so be woken for each request of a long series. So a
 * client that keeps ringing without a poll sets `more_coming`, and the worker's next sleep is a nap
 * that ends by itself. Such rings don't cut it short, but a poll that finds nothing does.
 */
#pragma once

#include "abi/queue.h"

#define ABI_DOORBELL_SLOTS 4096

enum abi_sleep {
	ABI_AWAKE,
	ABI_ASLEEP,
	ABI_NAPPING,
};

struct abi_doorbell {
	alignas(CACHE_LINE) _Atomic uint32_t asleep; /* enum abi_sleep */
	_Atomic uint32_t more_coming;
	_Atomic uint32_t loan; /* enum abi_loan */
	_Atomic int32_t lent_cpu;
	_Atomic int32_t worker_cpu; /* where it last answered, if it wants loans */
	alignas(CACHE_LINE) _Atomic uint32_t qpns[ABI_DOORBELL_SLOTS];
};

/* Returns false if the worker has yet to empty this slot. */
static inline bool abi_doorbell_ring(struct abi_doorbell *doorbell, uint32_t index, uint32_t qpn)
{
	uint32_t empty = 0;

	return atomic_compare_exchange_strong(&doorbell->qpns[index % ABI_DOORBELL_SLOTS], &empty,
					      qpn);
}

/* After ringing: true if the caller must write to the eventfd. */
static inline bool abi_doorbell_must_wake(struct abi_doorbell *doorbell, bool more_coming)
{
	const uint32_t asleep = atomic_load(&doorbell->asleep);

	if (more_coming)
		atomic_store_explicit(&doorbell->more_coming, true, memory_order_relaxed);
	return asleep != ABI_AWAKE && !(more_coming && asleep == ABI_NAPPING) &&
	       atomic_exchange(&doorbell->asleep, ABI_AWAKE) != ABI_AWAKE;
}

/* Returns false if the sleep must be a nap. */
static inline bool abi_doorbell_announce_sleep(struct abi_doorbell *doorbell)
{
	const bool naps = atomic_load_explicit(&doorbell->more_coming, memory_order_relaxed);
	const uint32_t sleep = naps ? ABI_NAPPING : ABI_ASLEEP;

	if (naps)
		atomic_store_explicit(&doorbell->more_coming, false, memory_order_relaxed);
	if (atomic_load_explicit(&doorbell->asleep, memory_order_relaxed) != sleep)
		atomic_store_explicit(&doorbell->asleep, sleep, memory_order_relaxed);
	return !naps;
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
