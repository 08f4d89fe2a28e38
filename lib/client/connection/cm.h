/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection to the daemon's connection manager. abi/cm.h describes its requests. */
#pragma once

#include "abi/cm.h"
#include "client/connection/connection.h"

/* As client_connect(). client_disconnect() ends it, with all its channels and ids. */
int client_cm_connect(struct client_connection *connection, const char *path);

/* Returns 0 or a negative errno. */
int client_cm_call(struct client_connection *connection, const struct abi_cm_request *request,
		   struct abi_cm_reply *reply);

/* Returns the channel's descriptor, which is the caller's to close, or a negative errno. */
int client_cm_create_channel(struct client_connection *connection, uint32_t *handle);
void client_cm_destroy_channel(struct client_connection *connection, uint32_t handle);

/*
 * Waits until an event is there, or the daemon has gone. Like a read of the descriptor, it may give
 * -EAGAIN or -EINTR, and is a cancellation point. Another thread may still take the event first.
 */
int client_cm_wait(int channel_fd);
