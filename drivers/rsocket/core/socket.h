/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What stream and datagram sockets share, and the table that finds a socket by its descriptor.
 *
 * One lock covers all of a socket. No operation waits: it returns -EAGAIN, and is tried again after
 * socket_wait(). Functions in this library return 0, a length, or a negative errno.
 *
 * A socket's struct is reused but never freed. So a thread holds no reference while it sleeps,
 * and may be cancelled there or leave by longjmp(), as programs do from their signal handlers.
 */
#pragma once

#include <pthread.h>

#include "rsocket/core/endpoint.h"
#include "rsocket/core/transfer.h"

struct rsocket;
struct sleeper;

struct socket_options {
	int send_buffer, receive_buffer; /* bytes */
	int send_depth, receive_depth;	 /* work requests */
	int inline_size, iomap_size;
	int reuse_address, v6_only, traffic_class;
	int keep_alive, keep_idle;
	struct timeval send_timeout, receive_timeout;
	struct linger linger;
	int no_delay, oob_inline, keep_interval, keep_count; /* these four change nothing */
};

struct socket_ops {
	int type;
	int (*open)(struct rsocket *sock);
	int (*bind)(struct rsocket *sock, const union address *address);
	/* -EINPROGRESS if the socket reports POLLOUT once it is known how that ended. */
	int (*connect)(struct rsocket *sock, const union address *address);
	int (*shutdown)(struct rsocket *sock, bool reading, bool writing);
	ssize_t (*send)(struct rsocket *sock, struct transfer *transfer);
	ssize_t (*receive)(struct rsocket *sock, struct transfer *transfer);
	/* Handles all that has arrived or completed. */
	void (*progress)(struct rsocket *sock);
	/* As for poll(), by what the last progress() found. */
	short (*events)(const struct rsocket *sock);
	/* Whether closing now could lose what was sent. */
	bool (*is_sending)(const struct rsocket *sock);
	/* Also follows an open() that failed. */
	void (*close)(struct rsocket *sock);
};

struct rsocket {
	pthread_mutex_t lock;
	struct rsocket *next_spare;
	bool inherited;		 /* from the parent of a fork: it can only be closed */
	unsigned int generation; /* counts the sockets that this struct has been */
	struct sleeper **sleepers;
	unsigned int sleeper_count, sleeper_room;

	const struct socket_ops *ops;
	union {
		struct stream *stream;
		struct datagram *datagram;
	};
	int fd; /* an epoll descriptor, readable when progress() has work */
	int family;
	int status_flags, descriptor_flags; /* as for fcntl() */
	int error;			    /* SO_ERROR */
	union address local;
	union address peer; /* of family 0 until it is connected */
	struct socket_options options;
	struct endpoint_list endpoints;
};

/* Turns one of our results into the C library's. */
static inline ssize_t socket_result(ssize_t result)
{
	if (result >= 0)
		return result;
	errno = (int)-result;
	return -1;
}

/* Makes a socket, which is locked and has yet to be opened. NULL with errno if it can't. */
struct rsocket *socket_create(const struct socket_ops *ops, int family,
			      const struct socket_options *options);

/* With the lock. Gives the socket a new descriptor, by which it can be found, and returns that. */
int socket_publish(struct rsocket *sock);

/* With the lock, which the caller must still drop. They come before and after ops->close(). */
void socket_withdraw(struct rsocket *sock);
void socket_free(struct rsocket *sock);

/* Returns the descriptor's socket, locked, or NULL. */
struct rsocket *socket_find(int fd);

/* Every socket's descriptor is below this. */
int socket_fd_limit(void);

/* A thread can't be cancelled while it holds any of the library's locks. */
void rsocket_lock(pthread_mutex_t *lock);
void rsocket_unlock(pthread_mutex_t *lock);

/* Whether this thread holds one, which it does only if a signal has interrupted the library. */
bool rsocket_is_locking(void);

static inline void socket_lock(struct rsocket *sock)
{
	rsocket_lock(&sock->lock);
}

static inline void socket_unlock(struct rsocket *sock)
{
	rsocket_unlock(&sock->lock);
}

static inline int socket_take_error(struct rsocket *sock)
{
	const int error = sock->error;

	sock->error = 0;
	return error;
}
