/* SPDX-License-Identifier: BSD-3-Clause */
/* How the program's calls begin and end. */
#pragma once

#include <fcntl.h>
#include <rdma/rsocket.h>

#include "rsocket/core/wait.h"

/* Locks the descriptor's socket. It must be of `type`, unless that is 0. */
static inline int call_begin(int fd, int type, struct rsocket **sock)
{
	*sock = socket_find(fd);
	if (!*sock)
		return -EBADF;
	if ((*sock)->inherited)
		return -EIO;
	return type && (*sock)->ops->type != type ? -EOPNOTSUPP : 0;
}

/* Follows call_begin() whatever that returned, and gives the C library's form of the result. */
static inline ssize_t call_end(struct rsocket *sock, ssize_t result)
{
	if (sock)
		socket_unlock(sock);
	return socket_result(result);
}

static inline struct wait call_wait(const struct rsocket *sock, int flags,
				    const struct timeval *timeout)
{
	const bool blocks = !(sock->status_flags & O_NONBLOCK) && !(flags & MSG_DONTWAIT);

	return (struct wait){.timeout_ns = blocks ? wait_timeout_ns(timeout) : 0};
}

static inline int call_address(const struct rsocket *sock, union address *to,
			       const struct sockaddr *from, socklen_t len)
{
	const int error = address_import(to, from, len);

	if (!error && sock->family == AF_INET && to->any.sa_family != AF_INET)
		return -EAFNOSUPPORT;
	return error;
}
