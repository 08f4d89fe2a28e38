/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps the control thread from waiting for a worker that is stuck in a round, as in a page fault
 * on a client's mapped file. A request that needs the worker stays unread in its socket.
 */
#pragma once

#include "control/client.h"

/* For a client whose socket is readable. If true, its callback runs again in a moment. */
bool postpone_if_stuck(struct client *client);
