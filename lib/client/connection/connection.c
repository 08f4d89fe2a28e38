/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/connection/connection.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "abi/run/run.h"

static LIST_HEAD(, client_connection) connections;
static pthread_mutex_t connections_lock = PTHREAD_MUTEX_INITIALIZER;
static int saved_cancel_state;	       /* of the thread that holds the lock */
static struct sockaddr_un last_socket; /* under the lock */

void client_hold_forks(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&connections_lock);
	saved_cancel_state = state;
}

void client_release_forks(void)
{
	const int state = saved_cancel_state;

	pthread_mutex_unlock(&connections_lock);
	pthread_setcancelstate(state, NULL);
}

static void disown_connections(void)
{
	struct client_connection *connection;

	LIST_FOREACH(connection, &connections, link) {
		close(connection->fd);
		connection->fd = -1;
		connection->inherited = true;
	}
	LIST_INIT(&connections);
	client_release_forks();
}

static void watch_forks(void)
{
	pthread_atfork(client_hold_forks, client_release_forks, disown_connections);
}

/* Whoever could write the folder could also choose what programs read in SOCKET.sysfs. */
static bool is_usable(const struct sockaddr_un *address)
{
	struct sockaddr_un copy = *address;

	if (abi_check_folder(dirname(copy.sun_path)) == -EPERM)
		return false;
	return access(address->sun_path, F_OK) == 0 || access(ABI_SYSTEM_SOCKET, F_OK) < 0;
}

int client_find_socket(struct sockaddr_un *address)
{
	const char *chosen = secure_getenv("UROCE_SOCKET");
	const int error = abi_default_socket(address);

	if (error || (chosen && *chosen) || is_usable(address))
		return error;
	return abi_socket_address(address, ABI_SYSTEM_SOCKET);
}

int client_last_socket(struct sockaddr_un *address)
{
	client_hold_forks();
	*address = last_socket;
	client_release_forks();
	return address->sun_family ? 0 : client_find_socket(address);
}

/* The lock keeps a fork from falling between making the socket and listing it. */
static int open_socket(struct client_connection *connection, const struct sockaddr_un *address)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *run = secure_getenv(ABI_RUN_VARIABLE);
	int error = 0;

	pthread_once(&once, watch_forks);
	abi_reserve_standard_fds();
	client_hold_forks();
	*connection = (struct client_connection){
		.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0),
		.run = run ? strtoull(run, NULL, 16) : 0,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	last_socket = *address;
	if (connection->fd < 0)
		error = -errno;
	else
		LIST_INSERT_HEAD(&connections, connection, link);
	client_release_forks();
	return error;
}

int client_connect_untrusted(struct client_connection *connection, const char *path,
			     client_late_fn *while_late)
{
	static const struct timeval second = {.tv_sec = 1};
	struct sockaddr_un address;
	int error = path ? abi_socket_address(&address, path) : client_find_socket(&address);

	if (!error)
		error = open_socket(connection, &address);
	if (error)
		return error;
	connection->while_late = while_late;
	if (while_late) {
		setsockopt(connection->fd, SOL_SOCKET, SO_SNDTIMEO, &second, sizeof(second));
		setsockopt(connection->fd, SOL_SOCKET, SO_RCVTIMEO, &second, sizeof(second));
	}
	if (TEMP_FAILURE_RETRY(connect(connection->fd, &address, sizeof(address))) == 0)
		return 0;
	error = -errno;
	client_disconnect(connection);
	return error;
}

int client_connect(struct client_connection *connection, const char *path)
{
	const int error = client_connect_untrusted(connection, path, NULL);

	if (error || abi_trusts_peer(connection->fd))
		return error;
	client_disconnect(connection);
	return -CLIENT_UNTRUSTED;
}

bool client_is_host(const struct client_connection *connection)
{
	return abi_peer(connection->fd).pid == getpid();
}

void client_hang_up(struct client_connection *connection)
{
	char nothing;

	if (shutdown(connection->fd, SHUT_WR) == 0)
		TEMP_FAILURE_RETRY(recv(connection->fd, &nothing, sizeof(nothing), 0));
}

void client_disconnect(struct client_connection *connection)
{
	if (connection->inherited)
		return;
	client_hold_forks();
	LIST_REMOVE(connection, link);
	close(connection->fd);
	connection->fd = -1;
	client_release_forks();
}

static ssize_t await_reply(const struct client_connection *connection, void *reply, size_t size,
			   struct abi_fds *take)
{
	for (unsigned int seconds = 1;; seconds++) {
		ssize_t result = abi_message_receive(connection->fd, reply, size, take);

		if (result != -EAGAIN || !connection->while_late)
			return result;
		result = connection->while_late(connection->fd, seconds);
		if (result)
			return result;
	}
}

ssize_t client_exchange(struct client_connection *connection, const void *request,
			size_t request_len, const struct abi_fds *give, void *reply,
			size_t reply_size, struct abi_fds *take)
{
	int cancel_state;
	ssize_t len;

	if (connection->inherited)
		return -CLIENT_GONE;

	/* A thread cancelled here would keep the lock, and leave its reply to the next caller. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&connection->lock);
	len = abi_message_send(connection->fd, request, request_len, give);
	if (len == 0)
		len = await_reply(connection, reply, reply_size, take);
	pthread_mutex_unlock(&connection->lock);
	pthread_setcancelstate(cancel_state, NULL);

	if (len != 0 && len != -EPIPE && len != -ECONNRESET && len != -ENOTCONN)
		return len;
	connection->gone = true;
	return -CLIENT_GONE;
}

int client_call_fds(struct client_connection *connection, struct abi_request *request,
		    const struct abi_fds *give, struct abi_reply *reply, struct abi_fds *take)
{
	struct abi_fds received = {0};
	ssize_t len;
	int error;

	memset(reply, 0, sizeof(*reply));
	request->version = ABI_VERSION;
	request->run = connection->run;
	len = client_exchange(connection, request, sizeof(*request), give, reply, sizeof(*reply),
			      &received);
	reply->reason[ABI_REASON_MAX - 1] = '\0';
	if (len < 0)
		error = (int)len;
	else if (reply->error)
		error = -reply->error;
	else
		error = reply->version == ABI_VERSION && len == sizeof(*reply) ? 0 : -EPROTO;

	if (take && !error)
		*take = received;
	else
		abi_fds_close(&received);
	return error;
}

int client_destroy(struct client_connection *connection, uint32_t handle)
{
	struct abi_request request = {.op = ABI_DESTROY, .handle = handle};
	struct abi_reply reply;
	const int error = client_call(connection, &request, &reply);

	return error == -CLIENT_GONE ? 0 : error;
}
