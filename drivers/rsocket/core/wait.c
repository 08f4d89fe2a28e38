/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/core/wait.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "abi/wait.h"

#define NS_PER_S 1000000000ULL

/* A socket may still list one whose thread has ended, so it is handed on and never freed. */
struct sleeper {
	struct sleeper *next;
	atomic_bool taken;
	int eventfd; /* -1 until it is needed */
	struct pollfd *fds;
	size_t room;
};

static struct sleeper *_Atomic sleepers;
static pthread_key_t own_sleeper;

static void hand_on(void *sleeper)
{
	((struct sleeper *)sleeper)->taken = false;
}

/* The eventfds are the parent's too. */
static void reset_in_child(void)
{
	for (struct sleeper *sleeper = sleepers; sleeper; sleeper = sleeper->next)
		sleeper->eventfd = -1;
}

__attribute__((constructor)) static void prepare_sleepers(void)
{
	pthread_key_create(&own_sleeper, hand_on);
	pthread_atfork(NULL, NULL, reset_in_child);
}

static struct sleeper *self(void)
{
	struct sleeper *sleeper = pthread_getspecific(own_sleeper);

	if (sleeper)
		return sleeper;
	for (sleeper = sleepers; sleeper && atomic_exchange(&sleeper->taken, true);)
		sleeper = sleeper->next;
	if (!sleeper) {
		sleeper = malloc(sizeof(*sleeper));
		if (!sleeper)
			return NULL;
		*sleeper = (struct sleeper){.next = sleepers, .taken = true, .eventfd = -1};
		while (!atomic_compare_exchange_weak(&sleepers, &sleeper->next, sleeper))
			continue;
	}
	pthread_setspecific(own_sleeper, sleeper);
	return sleeper;
}

uint64_t wait_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t wait_timeout_ns(const struct timeval *timeout)
{
	if (!timerisset(timeout) || timeout->tv_sec > INT32_MAX)
		return WAIT_FOREVER;
	return (uint64_t)timeout->tv_sec * NS_PER_S + (uint64_t)timeout->tv_usec * 1000;
}

struct pollfd *wait_descriptors(size_t count)
{
	struct sleeper *sleeper = self();

	if (sleeper && count >= sleeper->room) {
		struct pollfd *larger = reallocarray(sleeper->fds, count + 1, sizeof(*larger));

		if (!larger)
			return NULL;
		sleeper->fds = larger;
		sleeper->room = count + 1;
	}
	return sleeper ? sleeper->fds : NULL;
}

int wait_sleep(struct pollfd *fds, size_t count, uint64_t deadline)
{
	const struct sleeper *sleeper = pthread_getspecific(own_sleeper);
	const uint64_t now = wait_now();
	const uint64_t left = MAX(deadline, now) - now;
	const struct timespec timeout = {(time_t)(left / NS_PER_S), (long)(left % NS_PER_S)};
	eventfd_t wakes;

	fds[count] = (struct pollfd){.fd = sleeper->eventfd, .events = POLLIN};
	if (ppoll(fds, count + 1, deadline == WAIT_FOREVER ? NULL : &timeout, NULL) < 0)
		return -errno;
	if (fds[count].revents)
		eventfd_read(sleeper->eventfd, &wakes);
	return 0;
}

int socket_watch(struct rsocket *sock)
{
	struct sleeper *sleeper = self();

	if (!sleeper)
		return -ENOMEM;
	if (sleeper->eventfd < 0)
		sleeper->eventfd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (sleeper->eventfd < 0)
		return -errno;
	for (unsigned int i = 0; i < sock->sleeper_count; i++) {
		if (sock->sleepers[i] == sleeper)
			return 0;
	}
	if (sock->sleeper_count == sock->sleeper_room) {
		struct sleeper **larger =
			reallocarray(sock->sleepers, sock->sleeper_room + 1, sizeof(*larger));

		if (!larger)
			return -ENOMEM;
		sock->sleepers = larger;
		sock->sleeper_room++;
	}
	sock->sleepers[sock->sleeper_count++] = sleeper;
	return 0;
}

void socket_wake(struct rsocket *sock)
{
	while (sock->sleeper_count) {
		const struct sleeper *sleeper = sock->sleepers[--sock->sleeper_count];

		if (sleeper != pthread_getspecific(own_sleeper))
			eventfd_write(sleeper->eventfd, 1);
	}
}

bool socket_arm(struct rsocket *sock)
{
	struct endpoint *endpoint;
	bool changed = false;

	LIST_FOREACH(endpoint, &sock->endpoints, link)
		changed |= endpoint_arm(endpoint);
	return changed;
}

void socket_take_events(struct rsocket *sock)
{
	struct endpoint *endpoint;

	LIST_FOREACH(endpoint, &sock->endpoints, link) {
		if (endpoint_take_event(endpoint))
			socket_wake(sock);
	}
}

/* ppoll() ignores SA_RESTART and does not name the signal, so every handler must ask for it. */
static bool handlers_restart(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
		    number == SIGABRT || sigaction(number, NULL, &action) < 0)
			continue;
		if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
		    !(action.sa_flags & SA_RESTART))
			return false;
	}
	return true;
}

/* Lets other threads at the socket. With a deadline it sleeps, and without one it only spins. */
static int pause_unlocked(struct rsocket *sock, uint64_t deadline)
{
	struct pollfd fds[2] = {{.fd = sock->fd, .events = POLLIN}};
	const unsigned int generation = sock->generation;
	int error = deadline ? socket_watch(sock) : 0;

	if (error)
		return error;
	socket_unlock(sock);
	if (deadline)
		error = wait_sleep(fds, 1, deadline);
	socket_lock(sock);
	if (sock->generation != generation)
		return -EBADF;
	if (fds[0].revents)
		socket_take_events(sock);
	return error == -EINTR && handlers_restart() ? 0 : error;
}

static int pause_if_due(struct rsocket *sock, struct wait *wait)
{
	const uint64_t now = wait_now();

	if (!wait->deadline)
		wait->deadline = now + MIN(wait->timeout_ns, WAIT_FOREVER - now);
	if (!wait->spin_until)
		wait->spin_until = now + WAIT_REPLY_NS;
	if (now >= wait->deadline)
		return -EAGAIN;
	if (now < wait->spin_until)
		return pause_unlocked(sock, 0);
	return socket_arm(sock) ? 0 : pause_unlocked(sock, wait->deadline);
}

int socket_wait(struct rsocket *sock, struct wait *wait)
{
	const int error = wait->polled ? pause_if_due(sock, wait) : 0;

	wait->polled = true;
	if (!error)
		sock->ops->progress(sock);
	return error;
}
