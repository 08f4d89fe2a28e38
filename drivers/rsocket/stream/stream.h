/* SPDX-License-Identifier: BSD-3-Clause */
/* Stream sockets. Each call needs the socket's lock. */
#pragma once

#include <netinet/tcp.h>

#include "rsocket/core/socket.h"

extern const struct socket_ops stream_ops;

/* Whether its buffers and queues have been made, or are about to be. */
bool stream_is_sized(const struct rsocket *sock);

int stream_apply_options(struct rsocket *sock);

/* Fills in the state and the segment sizes. */
void stream_describe(const struct rsocket *sock, struct tcp_info *info);

int stream_map(struct rsocket *sock, void *buf, size_t len, bool remote, uint64_t offset);
int stream_unmap(struct rsocket *sock, const void *buf, size_t len);
ssize_t stream_write_mapped(struct rsocket *sock, struct transfer *transfer);
