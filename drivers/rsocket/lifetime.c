/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, naming, connecting and closing sockets. */
#include "rsocket/call.h"
#include "rsocket/datagram/datagram.h"
#include "rsocket/options.h"
#include "rsocket/stream/setup.h"
#include "rsocket/stream/stream.h"

/* Unless SO_LINGER says otherwise. Only a peer that posts no receives takes this long. */
#define LINGER_NS (30000 * NS_PER_MS)

static void destroy(struct rsocket *sock)
{
	socket_withdraw(sock);
	socket_wake(sock);
	if (!sock->inherited)
		sock->ops->close(sock);
	socket_free(sock);
}

/* Nothing sends on a socket's behalf once it is closed, so even one that may not block waits. */
static int linger(struct rsocket *sock, bool reading)
{
	const struct linger *option = &sock->options.linger;
	struct wait wait = {.timeout_ns = option->l_onoff ? option->l_linger * 1000ULL * NS_PER_MS
							  : LINGER_NS};
	int error = 0;

	if (!wait.timeout_ns)
		return 0;
	sock->ops->shutdown(sock, reading, true);
	while ((!error || error == -EINTR) && sock->ops->is_sending(sock))
		error = socket_wait(sock, &wait);
	return error == -EAGAIN ? -ETIMEDOUT : error == -EINTR ? 0 : error;
}

int rclose(int socket)
{
	struct rsocket *sock = socket_find(socket);
	int error = -EBADF;

	if (sock)
		error = sock->inherited ? 0 : linger(sock, true);
	if (error != -EBADF)
		destroy(sock);
	return (int)call_end(sock, error);
}

/*
 * The kernel sends what a program leaves in its sockets, and programs count on that. The sockets
 * stay open, because other threads may still be in them.
 */
__attribute__((destructor)) static void linger_at_exit(void)
{
	for (int fd = 0; fd < socket_fd_limit() && !rsocket_is_locking(); fd++) {
		struct rsocket *sock = socket_find(fd);

		if (sock && !sock->inherited)
			linger(sock, false);
		if (sock)
			socket_unlock(sock);
	}
}

/*
 * As in rdma-core 44 the type takes no flags. Its librspreload then leaves such a socket to the
 * kernel, as it must: their users also call accept4() and epoll_wait(), which it does not catch.
 */
int rsocket(int domain, int type, int protocol)
{
	const bool stream = type == SOCK_STREAM;

	if (domain != AF_INET && domain != AF_INET6)
		return (int)socket_result(-EAFNOSUPPORT);
	if ((!stream && type != SOCK_DGRAM) ||
	    (protocol && protocol != (stream ? IPPROTO_TCP : IPPROTO_UDP)))
		return (int)socket_result(-EOPNOTSUPP);

	struct rsocket *sock =
		socket_create(stream ? &stream_ops : &datagram_ops, domain, options_default());

	if (!sock)
		return -1;

	int result = sock->ops->open(sock);

	if (result == 0)
		result = socket_publish(sock);
	if (result < 0)
		destroy(sock);
	return (int)call_end(sock, result);
}

int rbind(int socket, const struct sockaddr *addr, socklen_t addrlen)
{
	struct rsocket *sock;
	union address address;
	int error = call_begin(socket, 0, &sock);

	if (!error)
		error = call_address(sock, &address, addr, addrlen);
	return (int)call_end(sock, error ? error : sock->ops->bind(sock, &address));
}

int rlisten(int socket, int backlog)
{
	struct rsocket *sock;
	const int error = call_begin(socket, SOCK_STREAM, &sock);

	return (int)call_end(sock, error ? error : stream_listen(sock, backlog));
}

static int await_accept(struct rsocket *sock, struct sockaddr *addr, socklen_t *addrlen)
{
	struct wait wait = call_wait(sock, 0, &sock->options.receive_timeout);
	union address peer;
	int result;

	while ((result = stream_accept(sock, &peer)) == -EAGAIN) {
		result = socket_wait(sock, &wait);
		if (result)
			return result;
	}
	if (result >= 0 && addr)
		address_export(&peer, sock->family, addr, addrlen);
	return result;
}

int raccept(int socket, struct sockaddr *addr, socklen_t *addrlen)
{
	struct rsocket *sock;
	const int error = call_begin(socket, SOCK_STREAM, &sock);

	return (int)call_end(sock, error ? error : await_accept(sock, addr, addrlen));
}

static int await_connect(struct rsocket *sock, const union address *address)
{
	struct wait wait = call_wait(sock, 0, &sock->options.send_timeout);
	int error = sock->ops->connect(sock, address);

	if (error != -EINPROGRESS)
		return error;
	while (!sock->peer.any.sa_family) {
		if (sock->ops->events(sock) & POLLHUP)
			return sock->error ? -socket_take_error(sock) : -ECONNABORTED;
		error = socket_wait(sock, &wait);
		if (error)
			return error == -EAGAIN ? -EINPROGRESS : error;
	}
	return 0;
}

int rconnect(int socket, const struct sockaddr *addr, socklen_t addrlen)
{
	struct rsocket *sock;
	union address address;
	int error = call_begin(socket, 0, &sock);

	if (!error)
		error = call_address(sock, &address, addr, addrlen);
	return (int)call_end(sock, error ? error : await_connect(sock, &address));
}

int rshutdown(int socket, int how)
{
	struct rsocket *sock;
	int error = call_begin(socket, 0, &sock);

	if (!error && how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR)
		error = -EINVAL;
	if (!error) {
		error = sock->ops->shutdown(sock, how != SHUT_WR, how != SHUT_RD);
		socket_wake(sock);
	}
	return (int)call_end(sock, error);
}

int rgetsockname(int socket, struct sockaddr *addr, socklen_t *addrlen)
{
	struct rsocket *sock;
	const int error = call_begin(socket, 0, &sock);

	if (!error)
		address_export(&sock->local, sock->family, addr, addrlen);
	return (int)call_end(sock, error);
}

int rgetpeername(int socket, struct sockaddr *addr, socklen_t *addrlen)
{
	struct rsocket *sock;
	int error = call_begin(socket, 0, &sock);

	if (!error && !sock->peer.any.sa_family)
		error = -ENOTCONN;
	if (!error)
		address_export(&sock->peer, sock->family, addr, addrlen);
	return (int)call_end(sock, error);
}
