/* SPDX-License-Identifier: BSD-3-Clause */
/* Loading and starting the engine inside this program, under `uroce run --in-process`. */
#pragma once

#include "abi/run/embed.h"
#include "client/connection/connection.h"

/* Loads the object that the environment names, for good. On failure sets `why` and returns NULL. */
const struct abi_embed *client_load_engine(const char **why);

/* As client_connect(), but if the engine on that socket is ours to start, starts it first. */
int client_connect_engine(struct client_connection *connection, const char *path);

/* NULL unless the engine runs in this process and the program's threads may run its rounds. */
abi_assist_fn *client_find_assist(const struct client_connection *connection);
