/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/core/socket.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define CHUNK_SOCKETS 1024
#define CHUNKS 1024

/* Read with no lock, since every descriptor that a program polls is looked up. */
static struct rsocket *_Atomic *_Atomic chunks[CHUNKS];
static atomic_int fd_limit;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER; /* comes after every other */
static struct rsocket *spares;

static _Thread_local unsigned int locks_held;
static _Thread_local int cancel_state;

void rsocket_lock(pthread_mutex_t *lock)
{
	if (locks_held++ == 0)
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(lock);
}

void rsocket_unlock(pthread_mutex_t *lock)
{
	pthread_mutex_unlock(lock);
	if (--locks_held == 0)
		pthread_setcancelstate(cancel_state, NULL);
}

bool rsocket_is_locking(void)
{
	return locks_held;
}

static struct rsocket *look_up(int fd)
{
	struct rsocket *_Atomic *chunk =
		fd >= 0 && fd < fd_limit ? chunks[fd / CHUNK_SOCKETS] : NULL;

	return chunk ? chunk[fd % CHUNK_SOCKETS] : NULL;
}

/* Any lock may be held by a thread that the child lacks. */
static void disown_in_child(void)
{
	pthread_mutex_init(&table_lock, NULL);
	for (struct rsocket *sock = spares; sock; sock = sock->next_spare) {
		pthread_mutex_init(&sock->lock, NULL);
		sock->sleeper_count = 0;
	}
	for (int fd = 0; fd < fd_limit; fd++) {
		struct rsocket *sock = look_up(fd);

		if (sock) {
			pthread_mutex_init(&sock->lock, NULL);
			sock->sleeper_count = 0;
			sock->inherited = true;
		}
	}
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, disown_in_child);
}

static struct rsocket *allocate(void)
{
	struct rsocket *sock;

	rsocket_lock(&table_lock);
	sock = spares;
	if (sock)
		spares = sock->next_spare;
	rsocket_unlock(&table_lock);
	if (sock)
		return sock;
	sock = calloc(1, sizeof(*sock));
	if (sock)
		pthread_mutex_init(&sock->lock, NULL);
	return sock;
}

struct rsocket *socket_create(const struct socket_ops *ops, int family,
			      const struct socket_options *options)
{
	const int fd = epoll_create1(EPOLL_CLOEXEC);
	struct rsocket *sock = fd < 0 ? NULL : allocate();

	if (!sock) {
		if (fd >= 0)
			close(fd);
		return NULL;
	}
	socket_lock(sock);
	sock->inherited = false;
	sock->ops = ops;
	sock->stream = NULL;
	sock->fd = fd;
	sock->family = family;
	sock->status_flags = sock->descriptor_flags = sock->error = 0;
	sock->local = (union address){.v6.sin6_family = family};
	sock->peer = (union address){0};
	sock->options = *options;
	LIST_INIT(&sock->endpoints);
	return sock;
}

static int enter(int fd, struct rsocket *sock)
{
	const int index = fd / CHUNK_SOCKETS;

	if (index >= CHUNKS)
		return -EMFILE;
	if (!chunks[index])
		chunks[index] = calloc(CHUNK_SOCKETS, sizeof(*chunks[index]));
	if (!chunks[index])
		return -ENOMEM;
	chunks[index][fd % CHUNK_SOCKETS] = sock;
	if (fd >= fd_limit)
		fd_limit = fd + 1;
	return 0;
}

/*
 * The number is chosen only now. librspreload has just taken the lowest for its own stand-in, and
 * the select() of rdma-core 44's mixes the two up unless ours is the higher.
 */
int socket_publish(struct rsocket *sock)
{
	const int fd = fcntl(sock->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	rsocket_lock(&table_lock);

	const int error = enter(fd, sock);

	rsocket_unlock(&table_lock);
	close(error ? fd : sock->fd);
	return error ? error : (sock->fd = fd);
}

void socket_withdraw(struct rsocket *sock)
{
	if (look_up(sock->fd) == sock)
		chunks[sock->fd / CHUNK_SOCKETS][sock->fd % CHUNK_SOCKETS] = NULL;
	sock->generation++;
}

void socket_free(struct rsocket *sock)
{
	close(sock->fd);
	rsocket_lock(&table_lock);
	sock->next_spare = spares;
	spares = sock;
	rsocket_unlock(&table_lock);
}

struct rsocket *socket_find(int fd)
{
	struct rsocket *sock = look_up(fd);

	if (!sock)
		return NULL;
	socket_lock(sock);
	if (look_up(fd) == sock)
		return sock;
	socket_unlock(sock);
	return NULL;
}

int socket_fd_limit(void)
{
	return fd_limit;
}
