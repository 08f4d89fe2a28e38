/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A control connection to the daemon. Any thread may call on it; calls take turns.
 *
 * A connection belongs to the process that made it. A forked child closes its copy at once, so that
 * it neither keeps the parent's objects alive nor takes the parent's replies.
 */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <sys/queue.h>

#include "abi/control.h"
#include "abi/message.h"

/* What a call gives once the daemon has gone, as Linux does for a device that was removed. */
#define CLIENT_GONE EIO

/* What connecting gives if the listener is a user that we do not trust: see abi/trust.h. */
#define CLIENT_UNTRUSTED EPERM

/* Called for each second that a call has waited. Returns 0 to go on, or the call's result. */
typedef int client_late_fn(int socket, unsigned int seconds);

struct client_connection {
	int fd;
	uint64_t run;		    /* see abi/run/run.h */
	client_late_fn *while_late; /* or NULL */
	bool inherited;	  /* from the parent of a fork: every call fails with -CLIENT_GONE */
	atomic_bool gone; /* the daemon has closed its end */
	pthread_mutex_t lock;
	LIST_ENTRY(client_connection) link;
};

/*
 * Finds the daemon that this user's programs reach by default: the one UROCE_SOCKET names, else the
 * user's own if it is there and its folder is safe, else the system's. Returns 0 or -ENAMETOOLONG.
 */
int client_find_socket(struct sockaddr_un *address);

/*
 * Connects to `path`, or to the default daemon if that is NULL. The connection must not move until
 * it is closed. Returns 0 or a negative errno: -ENOENT or -ECONNREFUSED if no daemon is there.
 */
int client_connect(struct client_connection *connection, const char *path);

/*
 * The same whoever listens, for those who hand over no memory. With `while_late` it gives -EAGAIN
 * if the daemon's backlog stays full. A connection on which that has failed a call is of no more
 * use.
 */
int client_connect_untrusted(struct client_connection *connection, const char *path,
			     client_late_fn *while_late);

/* The socket that this process has last connected to, or else the default. */
int client_last_socket(struct sockaddr_un *address);

/* Whether the engine at the other end runs in this process. */
bool client_is_host(const struct client_connection *connection);

/* Waits until the engine has ended all that the connection made, and so writes no more memory. */
void client_hang_up(struct client_connection *connection);

void client_disconnect(struct client_connection *connection);

/* Blocks fork() in other threads, and cancellation in this one, until the release. */
void client_hold_forks(void);
void client_release_forks(void);

/* One message each way, of any protocol. Returns the reply's length or a negative errno. */
ssize_t client_exchange(struct client_connection *connection, const void *request,
			size_t request_len, const struct abi_fds *give, void *reply,
			size_t reply_size, struct abi_fds *take);

/*
 * Sets the request's version, sends it with the descriptors `give`, and waits for the reply and its
 * descriptors `take`, which the caller owns on success. Either list may be NULL. Returns 0 or a
 * negative errno; `reply->reason` is always a string.
 */
int client_call_fds(struct client_connection *connection, struct abi_request *request,
		    const struct abi_fds *give, struct abi_reply *reply, struct abi_fds *take);

static inline int client_call(struct client_connection *connection, struct abi_request *request,
			      struct abi_reply *reply)
{
	return client_call_fds(connection, request, NULL, reply, NULL);
}

/* Sends ABI_DESTROY. It succeeds if the engine has gone, since the object went with it. */
int client_destroy(struct client_connection *connection, uint32_t handle);
