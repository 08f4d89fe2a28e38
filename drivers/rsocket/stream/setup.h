/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting streams up through rdma_cm. Each call needs the socket's lock. */
#pragma once

#include "rsocket/core/socket.h"

/* Needs the service's lock too. */
int stream_create_id(struct rsocket *sock);

int stream_bind(struct rsocket *sock, const union address *address);
int stream_listen(struct rsocket *sock, int backlog);
int stream_connect(struct rsocket *sock, const union address *address);

/* Returns the new socket's descriptor. */
int stream_accept(struct rsocket *sock, union address *peer);
