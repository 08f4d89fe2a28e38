/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that takes page faults for the engine. It ends when the engine lets go of the device.
 */
#pragma once

#include "client/device/context.h"

/* Starts it unless it runs. Returns 0 or a negative errno. */
int client_start_pager(struct client_context *context);
