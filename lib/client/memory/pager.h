/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that takes page faults for the engine, until the engine closes its socket. */
#pragma once

#include "client/connection/connection.h"

/* Once for a connection. Returns 0 or a negative errno. */
int client_start_pager(struct client_connection *connection);
