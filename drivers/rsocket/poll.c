/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * rpoll() and rselect(). They leave each socket armed, so one that has nothing new costs no more
 * than an ordinary descriptor.
 */
#include <sys/param.h>

#include "rsocket/call.h"

#define ALWAYS_REPORTED (POLLERR | POLLHUP)

/* Marks an rsocket among the descriptors that we sleep on. An epoll descriptor never reports it. */
#define IS_RSOCKET POLLMSG

static short events_of(struct rsocket *sock, short wanted, bool woke)
{
	if (sock->inherited)
		return POLLERR;
	if (woke)
		socket_take_events(sock);
	/* Progress may bring a datagram socket a new QP, which must be armed in its turn. */
	for (; socket_arm(sock) || woke; woke = false)
		sock->ops->progress(sock);

	int events = sock->ops->events(sock) | (sock->error ? POLLERR : 0);

	events |= (events & POLLIN ? POLLRDNORM : 0) | (events & POLLOUT ? POLLWRNORM : 0);
	return (short)(events & (wanted | ALWAYS_REPORTED));
}

/* Fills in what to sleep on. Returns whether any rsocket is ready, or a negative errno. */
static int prepare(const struct pollfd *fds, struct pollfd *own, nfds_t count, bool may_sleep)
{
	int ready = 0;

	for (nfds_t i = 0; i < count && ready >= 0; i++) {
		struct rsocket *sock = socket_find(fds[i].fd);

		own[i] = (struct pollfd){fds[i].fd, (short)(fds[i].events & ~IS_RSOCKET), 0};
		if (!sock)
			continue;
		own[i].events = POLLIN | IS_RSOCKET;
		if (events_of(sock, fds[i].events, false))
			ready = 1;
		else if (may_sleep && !ready)
			ready = socket_watch(sock);
		socket_unlock(sock);
	}
	return ready;
}

static int collect(struct pollfd *fds, const struct pollfd *own, nfds_t count)
{
	int ready = 0;

	for (nfds_t i = 0; i < count; i++) {
		struct rsocket *sock = own[i].events & IS_RSOCKET ? socket_find(fds[i].fd) : NULL;

		if (sock) {
			fds[i].revents = events_of(sock, fds[i].events, own[i].revents);
			socket_unlock(sock);
		} else {
			fds[i].revents = own[i].events & IS_RSOCKET ? POLLNVAL : own[i].revents;
		}
		ready += fds[i].revents != 0;
	}
	return ready;
}

/* `own` has room for one more than `fds`. */
static int poll_for(struct pollfd *fds, struct pollfd *own, nfds_t count, uint64_t timeout_ns)
{
	const uint64_t now = wait_now();
	const uint64_t deadline = now + MIN(timeout_ns, WAIT_FOREVER - now);
	int result;

	do {
		result = prepare(fds, own, count, timeout_ns != 0);
		if (result >= 0)
			result = wait_sleep(own, count, result ? 0 : deadline);
		if (result == 0)
			result = collect(fds, own, count);
	} while (result == 0 && wait_now() < deadline);
	return result;
}

int rpoll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	struct pollfd *own = nfds < INT32_MAX ? wait_descriptors(nfds) : NULL;

	if (!own)
		return (int)socket_result(-ENOMEM);
	return (int)socket_result(
		poll_for(fds, own, nfds, timeout < 0 ? WAIT_FOREVER : timeout * NS_PER_MS));
}

/* What select() asks for in each of its sets, and what puts a descriptor there. */
static const struct {
	short asked, reported;
} set_events[] = {
	{POLLIN, POLLIN | POLLHUP | POLLERR},
	{POLLOUT, POLLOUT | POLLERR},
	{POLLPRI, POLLPRI},
};

#define SETS (sizeof(set_events) / sizeof(set_events[0]))

static nfds_t list_sets(fd_set *const sets[SETS], int limit, struct pollfd *fds)
{
	nfds_t count = 0;

	for (int fd = 0; fd < limit; fd++) {
		fds[count] = (struct pollfd){.fd = fd};
		for (size_t set = 0; set < SETS; set++) {
			if (sets[set] && FD_ISSET(fd, sets[set]))
				fds[count].events |= set_events[set].asked;
		}
		count += fds[count].events != 0;
	}
	return count;
}

static int fill_sets(fd_set *const sets[SETS], const struct pollfd *fds, nfds_t count)
{
	int ready = 0;

	for (nfds_t i = 0; i < count; i++) {
		if (fds[i].revents & POLLNVAL)
			return -EBADF;
	}
	for (nfds_t i = 0; i < count; i++) {
		for (size_t set = 0; set < SETS; set++) {
			if (!(fds[i].events & set_events[set].asked))
				continue;
			if (fds[i].revents & set_events[set].reported)
				ready++;
			else
				FD_CLR(fds[i].fd, sets[set]);
		}
	}
	return ready;
}

int rselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds, struct timeval *timeout)
{
	fd_set *const sets[SETS] = {readfds, writefds, exceptfds};
	const int limit = MIN(nfds, FD_SETSIZE);
	uint64_t timeout_ns = WAIT_FOREVER;

	if (nfds < 0 || (timeout && (timeout->tv_sec < 0 || timeout->tv_usec < 0)))
		return (int)socket_result(-EINVAL);
	if (timeout)
		timeout_ns = timerisset(timeout) ? wait_timeout_ns(timeout) : 0;

	struct pollfd *fds = wait_descriptors(2 * (size_t)limit);

	if (!fds)
		return (int)socket_result(-ENOMEM);

	const nfds_t count = list_sets(sets, limit, fds);
	const int result = poll_for(fds, fds + count, count, timeout_ns);

	return (int)socket_result(result < 0 ? result : fill_sets(sets, fds, count));
}
