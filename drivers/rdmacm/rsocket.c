/* SPDX-License-Identifier: BSD-3-Clause */
/* We have no rsockets. None can be made, so no descriptor is one. */
#include <rdma/rsocket.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define FAILS(error, declaration) \
	declaration               \
	{                         \
		errno = error;    \
		return -1;        \
	}

/* clang-format off */
FAILS(EOPNOTSUPP, int rsocket(int domain, int type, int protocol))
FAILS(EBADF, int rbind(int socket, const struct sockaddr *addr, socklen_t addrlen))
FAILS(EBADF, int rlisten(int socket, int backlog))
FAILS(EBADF, int raccept(int socket, struct sockaddr *addr, socklen_t *addrlen))
FAILS(EBADF, int rconnect(int socket, const struct sockaddr *addr, socklen_t addrlen))
FAILS(EBADF, int rshutdown(int socket, int how))
FAILS(EBADF, int rclose(int socket))
FAILS(EBADF, ssize_t rrecv(int socket, void *buf, size_t len, int flags))
FAILS(EBADF, ssize_t rrecvfrom(int socket, void *buf, size_t len, int flags,
			       struct sockaddr *src_addr, socklen_t *addrlen))
FAILS(EBADF, ssize_t rrecvmsg(int socket, struct msghdr *msg, int flags))
FAILS(EBADF, ssize_t rsend(int socket, const void *buf, size_t len, int flags))
FAILS(EBADF, ssize_t rsendto(int socket, const void *buf, size_t len, int flags,
			     const struct sockaddr *dest_addr, socklen_t addrlen))
FAILS(EBADF, ssize_t rsendmsg(int socket, const struct msghdr *msg, int flags))
FAILS(EBADF, ssize_t rread(int socket, void *buf, size_t count))
FAILS(EBADF, ssize_t rreadv(int socket, const struct iovec *iov, int iovcnt))
FAILS(EBADF, ssize_t rwrite(int socket, const void *buf, size_t count))
FAILS(EBADF, ssize_t rwritev(int socket, const struct iovec *iov, int iovcnt))
FAILS(EBADF, int rgetpeername(int socket, struct sockaddr *addr, socklen_t *addrlen))
FAILS(EBADF, int rgetsockname(int socket, struct sockaddr *addr, socklen_t *addrlen))
FAILS(EBADF, int rsetsockopt(int socket, int level, int optname, const void *optval,
			     socklen_t optlen))
FAILS(EBADF, int rgetsockopt(int socket, int level, int optname, void *optval, socklen_t *optlen))
FAILS(EBADF, int rfcntl(int socket, int cmd, ...))
FAILS(EBADF, off_t riomap(int socket, void *buf, size_t len, int prot, int flags, off_t offset))
FAILS(EBADF, int riounmap(int socket, void *buf, size_t len))
FAILS(EBADF, size_t riowrite(int socket, const void *buf, size_t count, off_t offset, int flags))
/* clang-format on */

/* These two also take ordinary descriptors. */
int rpoll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	return poll(fds, nfds, timeout);
}

int rselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds, struct timeval *timeout)
{
	return select(nfds, readfds, writefds, exceptfds, timeout);
}
