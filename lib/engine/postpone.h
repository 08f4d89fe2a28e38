/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps the control thread from waiting for a worker that is stuck in a round, as behind a client
 * that has hidden a mapped file from the library. What needs the worker stays in its socket.
 */
#pragma once

#include "control/client.h"

/* For a client whose socket is readable. True if it will be looked at again in a moment instead. */
bool postpone_if_held_up(struct client *client);
