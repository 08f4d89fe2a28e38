/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads each client's requests, passes them to their handlers, and sends the replies. */
#pragma once

#include "control/client.h"

/* Takes the socket. */
void server_accept(struct control *control, int socket);

/* Closes the connection, and frees all that the client held. */
void server_disconnect(struct client *client);
