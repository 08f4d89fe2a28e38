/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending and receiving, in all their forms. */
#include "rsocket/call.h"
#include "rsocket/stream/stream.h"

#define FLAGS_REFUSED (MSG_OOB | MSG_ERRQUEUE)

typedef ssize_t transfer_step(struct rsocket *sock, struct transfer *transfer);

/* Takes one step, or with `whole` as many as the transfer needs. */
static ssize_t run(struct rsocket *sock, transfer_step *step, struct transfer *transfer, bool whole,
		   const struct timeval *timeout)
{
	struct wait wait = call_wait(sock, transfer->flags, timeout);
	ssize_t done = 0;

	if (transfer->flags & FLAGS_REFUSED)
		return -EOPNOTSUPP;
	for (;;) {
		ssize_t len = step(sock, transfer);

		if (len == -EAGAIN) {
			len = socket_wait(sock, &wait);
			if (len == 0)
				continue;
		} else if (len == -sock->error && !done) {
			/* An error is reported once. After some bytes, that is by the next call. */
			sock->error = 0;
		}
		if (len <= 0)
			return done ? done : len;
		done += len;
		if (!whole || !transfer->left)
			return done;
		wait.spin_until = 0;
	}
}

static ssize_t send_message(struct rsocket *sock, const struct msghdr *msg, int flags)
{
	struct transfer transfer;
	int error = transfer_init(&transfer, msg->msg_iov, msg->msg_iovlen, flags);

	if (msg->msg_controllen)
		return -EOPNOTSUPP;
	if (!error && msg->msg_name && sock->ops->type == SOCK_DGRAM)
		error = call_address(sock, &transfer.address, msg->msg_name, msg->msg_namelen);
	return error ? error
		     : run(sock, sock->ops->send, &transfer, true, &sock->options.send_timeout);
}

ssize_t rsendmsg(int socket, const struct msghdr *msg, int flags)
{
	struct rsocket *sock;
	const int error = call_begin(socket, 0, &sock);

	return call_end(sock, error ? error : send_message(sock, msg, flags));
}

ssize_t rsendto(int socket, const void *buf, size_t len, int flags,
		const struct sockaddr *dest_addr, socklen_t addrlen)
{
	const struct msghdr msg = {
		.msg_name = (void *)dest_addr,
		.msg_namelen = addrlen,
		.msg_iov = &(struct iovec){(void *)buf, len},
		.msg_iovlen = 1,
	};

	return rsendmsg(socket, &msg, flags);
}

ssize_t rsend(int socket, const void *buf, size_t len, int flags)
{
	return rsendto(socket, buf, len, flags, NULL, 0);
}

ssize_t rwrite(int socket, const void *buf, size_t count)
{
	return rsend(socket, buf, count, 0);
}

ssize_t rwritev(int socket, const struct iovec *iov, int iovcnt)
{
	return rsendmsg(socket, &(struct msghdr){.msg_iov = (void *)iov, .msg_iovlen = iovcnt}, 0);
}

static ssize_t receive_message(struct rsocket *sock, struct msghdr *msg, int flags)
{
	const bool whole =
		sock->ops->type == SOCK_STREAM && (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
	struct transfer transfer;
	ssize_t len = transfer_init(&transfer, msg->msg_iov, msg->msg_iovlen, flags);

	if (len == 0)
		len = run(sock, sock->ops->receive, &transfer, whole,
			  &sock->options.receive_timeout);
	if (len < 0)
		return len;
	if (msg->msg_name && transfer.address.any.sa_family)
		address_export(&transfer.address, sock->family, msg->msg_name, &msg->msg_namelen);
	else
		msg->msg_namelen = 0;
	msg->msg_controllen = 0;
	msg->msg_flags = transfer.truncated ? MSG_TRUNC : 0;
	return len;
}

ssize_t rrecvmsg(int socket, struct msghdr *msg, int flags)
{
	struct rsocket *sock;
	const int error = call_begin(socket, 0, &sock);

	return call_end(sock, error ? error : receive_message(sock, msg, flags));
}

ssize_t rrecvfrom(int socket, void *buf, size_t len, int flags, struct sockaddr *src_addr,
		  socklen_t *addrlen)
{
	struct msghdr msg = {
		.msg_name = addrlen ? src_addr : NULL,
		.msg_namelen = src_addr && addrlen ? *addrlen : 0,
		.msg_iov = &(struct iovec){buf, len},
		.msg_iovlen = 1,
	};
	const ssize_t result = rrecvmsg(socket, &msg, flags);

	if (src_addr && addrlen)
		*addrlen = msg.msg_namelen;
	return result;
}

ssize_t rrecv(int socket, void *buf, size_t len, int flags)
{
	return rrecvfrom(socket, buf, len, flags, NULL, NULL);
}

ssize_t rread(int socket, void *buf, size_t count)
{
	return rrecv(socket, buf, count, 0);
}

ssize_t rreadv(int socket, const struct iovec *iov, int iovcnt)
{
	return rrecvmsg(socket, &(struct msghdr){.msg_iov = (void *)iov, .msg_iovlen = iovcnt}, 0);
}

off_t riomap(int socket, void *buf, size_t len, int prot, int flags __attribute__((unused)),
	     off_t offset)
{
	struct rsocket *sock;
	int error = call_begin(socket, SOCK_STREAM, &sock);

	if (offset == -1)
		offset = (off_t)(uintptr_t)buf;
	if (!error && (offset < 0 || (prot & ~PROT_WRITE)))
		error = -EINVAL;
	if (!error)
		error = stream_map(sock, buf, len, prot == PROT_WRITE, (uint64_t)offset);
	return call_end(sock, error) < 0 ? -1 : offset;
}

int riounmap(int socket, void *buf, size_t len)
{
	struct rsocket *sock;
	const int error = call_begin(socket, SOCK_STREAM, &sock);

	return (int)call_end(sock, error ? error : stream_unmap(sock, buf, len));
}

size_t riowrite(int socket, const void *buf, size_t count, off_t offset, int flags)
{
	const struct iovec iov = {(void *)buf, count};
	struct transfer transfer;
	struct rsocket *sock;
	ssize_t result = call_begin(socket, SOCK_STREAM, &sock);

	if (result == 0)
		result = transfer_init(&transfer, &iov, 1, flags);
	transfer.io_offset = (uint64_t)offset;
	if (result == 0)
		result = run(sock, stream_write_mapped, &transfer, true,
			     &sock->options.send_timeout);
	return (size_t)call_end(sock, result);
}
