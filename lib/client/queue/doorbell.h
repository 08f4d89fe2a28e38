/* SPDX-License-Identifier: BSD-3-Clause */
/* The program's side of abi/doorbell.h. */
#pragma once

#include "client/device/context.h"

/* Tells a worker that a QP has new requests. */
void client_ring(struct client_context *context, uint32_t worker, uint32_t qpn,
		 enum abi_occasion occasion);

/*
 * For a poll that found nothing: may sleep until the worker has a completion or a WRITE for anyone,
 * or runs out of work. With a backlog it always does, unless the worker has a CPU of its own.
 * Returns true if it has slept.
 */
bool client_lend_cpu(struct client_worker *worker, bool has_backlog);
