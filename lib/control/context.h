/* SPDX-License-Identifier: BSD-3-Clause */
/* A client's verbs context: finding, opening, querying and closing a device. */
#pragma once

#include "control/client.h"

void context_cmd_list_devices(struct request *req);
void context_cmd_open(struct request *req);
void context_cmd_query_port(struct request *req);
void context_cmd_query_gid(struct request *req);

/* Destroys all of the client's objects. Does nothing if no device is open. */
void context_close(struct client *client);
