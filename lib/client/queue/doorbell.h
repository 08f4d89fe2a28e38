/* SPDX-License-Identifier: BSD-3-Clause */
/* The program's side of abi/doorbell.h. */
#pragma once

#include "client/device/context.h"

/* Tells a worker that a QP has new requests. */
void client_ring(struct client_context *context, uint32_t worker, uint32_t qpn,
		 enum abi_occasion occasion);

/* For a poll that found nothing: may lend the CPU to the worker last rung. True if it has. */
bool client_lend_cpu(struct client_context *context);

/*
 * Sleeps until the worker has a completion or a WRITE for anyone, or for WAIT_IDLE_NS, unless
 * `is_ready` says that there is no need. Returns false at once if the worker has a CPU of its own.
 */
bool client_await_worker(struct client_worker *worker, bool (*is_ready)(void *arg), void *arg);
