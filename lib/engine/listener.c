/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/listener.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/message.h"
#include "engine/server.h"

#define SOCKET_MODE 0660
#define STAGING_SUFFIX "~"

/* Another user who owns the socket's folder could replace the socket with their own. */
static int prepare_folder(const char *path, struct error *error)
{
	char copy[PATH_MAX];
	char usual[PATH_MAX];
	const char *folder;
	struct stat status;

	snprintf(copy, sizeof(copy), "%s", path);
	folder = dirname(copy);
	if ((mkdir(folder, 0755) < 0 && errno != EEXIST) || stat(folder, &status) < 0)
		return error_set(error, errno,
				 "can't make the folder %s (%s): choose another --socket", folder,
				 strerror(errno));
	abi_user_folder(usual);
	if (strcmp(folder, usual) == 0 && abi_check_folder(folder))
		return error_set(
			error, EACCES,
			"%s is not a folder that only this user can write: remove it, or choose another --socket",
			folder);
	if (geteuid() != 0 && status.st_uid != 0 && status.st_uid != geteuid() &&
	    !(status.st_mode & (S_IWGRP | S_IWOTH)))
		return error_set(error, EACCES,
				 "the folder %s belongs to another user: choose another --socket",
				 folder);
	return 0;
}

/* A daemon removes its lock file as it ends, so a lock counts only if the file is still there. */
static int take_lock(struct listener *listener, struct error *error)
{
	for (;;) {
		const int fd =
			open(listener->lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
		struct stat status;

		if (fd < 0)
			return error_set(error, errno,
					 "can't create %s (%s): choose another --socket",
					 listener->lock_path, strerror(errno));
		if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
			close(fd);
			return error_set(
				error, EADDRINUSE,
				"another uroced is using %s: stop it, or choose another --socket",
				listener->path);
		}
		if (fstat(fd, &status) < 0 || status.st_nlink > 0) {
			listener->lock = fd;
			return 0;
		}
		close(fd);
	}
}

static int remove_stale(const char *path, struct error *error)
{
	struct stat status;

	if (lstat(path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return error_set(error, EEXIST,
				 "%s exists and is not a socket: choose another --socket", path);
	unlink(path);
	return 0;
}

/* The lock is not enough: its file may have been removed, or another program may use the path. */
static int check_unused(const char *path, struct error *error)
{
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	struct ucred peer = {0};
	int code;

	abi_socket_address(&address, path);
	code = connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? errno : 0;
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	close(fd);

	if (code == ENOENT || code == ECONNREFUSED)
		return 0;
	if (!code && peer.pid)
		return error_set(
			error, EADDRINUSE,
			"another daemon (pid %d) is using %s: stop it, or choose another --socket",
			peer.pid, path);
	if (!code || code == EAGAIN || code == EPROTOTYPE)
		return error_set(error, EADDRINUSE,
				 "another program is using %s: stop it, or choose another --socket",
				 path);
	return error_set(error, code, "can't use %s (%s): choose another --socket", path,
			 strerror(code));
}

int listener_check_path(const char *path, struct error *error)
{
	const size_t max = sizeof((struct sockaddr_un){0}.sun_path) - sizeof(STAGING_SUFFIX);

	if (strlen(path) <= max)
		return 0;
	return error_set(error, ENAMETOOLONG,
			 "the socket's path has more than %zu bytes: choose a shorter --socket",
			 max);
}

int listener_claim(struct listener *listener, struct control *control, struct error *error)
{
	const char *path = control->config.socket_path;
	char staging[PATH_MAX];
	int result = listener_check_path(path, error);

	*listener = (struct listener){.control = control, .path = path, .lock = -1, .socket = -1};
	snprintf(staging, sizeof(staging), "%s" STAGING_SUFFIX, path);
	abi_socket_address(&listener->staging, staging);
	snprintf(listener->lock_path, sizeof(listener->lock_path), "%s.lock", path);

	if (!result)
		result = prepare_folder(path, error);
	if (!result)
		result = check_unused(path, error);
	if (!result)
		result = take_lock(listener, error);
	if (!result)
		result = remove_stale(path, error);
	return result ? result : remove_stale(staging, error);
}

static void resume(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	const struct listener *listener = arg;

	event_add(listener->readable, NULL);
}

static void accept_client(evutil_socket_t fd, short what __rte_unused, void *arg)
{
	static const struct timeval pause = {.tv_usec = 100000};
	struct listener *listener = arg;
	const int socket = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (socket >= 0) {
		server_accept(listener->control, socket);
	} else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		/* The connection stays in the backlog, and would wake us without end. */
		log_error(&listener->control->log, "can't accept a client: %s", strerror(errno));
		event_del(listener->readable);
		event_add(listener->resume, &pause);
	}
}

static int cannot_listen(const struct listener *listener, struct error *error)
{
	return error_set(error, errno, "can't listen on %s (%s): choose another --socket",
			 listener->path, strerror(errno));
}

/* Nobody can connect before listen(), and by then the socket has its group and its mode. */
static int start_listening(struct listener *listener, struct error *error)
{
	const struct engine_config *config = &listener->control->config;
	const char *staging = listener->staging.sun_path;
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	listener->socket = fd;
	if (fd < 0 ||
	    bind(fd, (struct sockaddr *)&listener->staging, sizeof(listener->staging)) < 0)
		return cannot_listen(listener, error);
	if (config->has_socket_group && lchown(staging, (uid_t)-1, config->socket_group) < 0)
		return error_set(
			error, errno,
			"can't give the socket to group %u (%s): choose a --socket-group that this user is in",
			config->socket_group, strerror(errno));
	if (chmod(staging, config->socket_mode ? config->socket_mode : SOCKET_MODE) < 0 ||
	    listen(fd, SOMAXCONN) < 0 || rename(staging, listener->path) < 0)
		return cannot_listen(listener, error);
	return 0;
}

int listener_open(struct listener *listener, struct error *error)
{
	struct event_base *events = listener->control->events;
	const int result = start_listening(listener, error);

	if (result)
		return result;
	listener->readable =
		event_new(events, listener->socket, EV_READ | EV_PERSIST, accept_client, listener);
	listener->resume = evtimer_new(events, resume, listener);
	if (!listener->readable || !listener->resume || event_add(listener->readable, NULL) < 0)
		return error_set(error, ENOMEM, "out of memory");
	return 0;
}

void listener_close(struct listener *listener)
{
	if (!listener->control)
		return;
	if (listener->readable)
		event_free(listener->readable);
	if (listener->resume)
		event_free(listener->resume);
	if (listener->socket >= 0) {
		unlink(listener->staging.sun_path);
		unlink(listener->path);
		close(listener->socket);
	}
	if (listener->lock >= 0) {
		unlink(listener->lock_path);
		close(listener->lock);
	}
}
