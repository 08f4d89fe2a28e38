/* SPDX-License-Identifier: BSD-3-Clause */
/* The program's side of abi/loan.h. */
#pragma once

#include "client/context.h"

/*
 * For a poll that found nothing: lends the core once for each doorbell. Returns false if it has
 * not.
 */
bool client_lend_core(struct client_context *context);
