/* SPDX-License-Identifier: BSD-3-Clause */
/* The program's side of abi/doorbell.h. */
#pragma once

#include "client/device/context.h"

/* Tells a worker that a QP has new requests. */
void client_ring(struct client_context *context, uint32_t worker, uint32_t qpn,
		 enum abi_occasion occasion);

/* For a poll that found nothing: may lend the CPU to the worker last rung. True if it has. */
bool client_lend_cpu(struct client_context *context);
