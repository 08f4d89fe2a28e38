/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagram sockets. */
#pragma once

#include "rsocket/core/socket.h"

extern const struct socket_ops datagram_ops;

/* The kernel's socket, which has the port and most of the options. */
int datagram_udp_socket(const struct rsocket *sock);
