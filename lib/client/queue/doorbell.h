/* SPDX-License-Identifier: BSD-3-Clause */
/* The program's side of abi/doorbell.h and abi/loan.h. */
#pragma once

#include "client/device/context.h"

/* Tells a worker that a QP has new requests. */
void client_ring(struct client_context *context, uint32_t worker, uint32_t qpn);

/* The program has polled, which ends a series of requests. */
static inline void client_note_poll(struct client_context *context)
{
	if (atomic_load_explicit(&context->rings_since_poll, memory_order_relaxed))
		atomic_store_explicit(&context->rings_since_poll, 0, memory_order_relaxed);
}

/*
 * For a poll that found nothing: sees that the worker last rung is awake and, with `may_lend`, may
 * lend it the core. Returns true if it has.
 */
bool client_urge_worker(struct client_context *context, bool may_lend);
