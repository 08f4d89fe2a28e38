/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

#define CLIENTS_MAX 4096

void request_fail(struct request *req, int error, const char *format, ...)
{
	va_list arguments;

	if (req->reply.error)
		return;
	req->reply.error = error;
	va_start(arguments, format);
	vsnprintf(req->reply.reason, sizeof(req->reply.reason), format, arguments);
	va_end(arguments);
}

bool request_attach_fd(struct request *req, int fd)
{
	if (fd < 0)
		request_fail(req, -fd, "the daemon can't make a descriptor: %s", strerror(-fd));
	else
		req->reply_fds.list[req->reply_fds.count++] = fd;
	return fd >= 0;
}

struct device *request_find_device(struct request *req, const char name[ABI_NAME_MAX])
{
	const struct control *control = req->client->control;
	struct device *device = name[0] ? device_find(control, name) : control->devices[0];

	if (!device)
		request_fail(req, ENODEV, "it has no such device: see `uroce status`");
	return device;
}

bool client_is_owner(const struct client *client)
{
	return client->uid == 0 || client->uid == geteuid();
}

static void identify(struct client *client)
{
	struct ucred peer = {.uid = (uid_t)-1};
	socklen_t len = sizeof(peer);
	char path[32];
	ssize_t got = 0;
	int fd;

	getsockopt(client->socket, SOL_SOCKET, SO_PEERCRED, &peer, &len);
	client->pid = peer.pid;
	client->uid = peer.uid;
	client->in_process = client->control->config.mode != ENGINE_DAEMON && peer.pid == getpid();

	snprintf(path, sizeof(path), "/proc/%d/comm", peer.pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		got = read(fd, client->name, sizeof(client->name));
		close(fd);
	}
	client->name[got > 0 ? got - 1 : 0] = '\0';
	text_clean_name(client->name);
}

static bool has_too_many_connections(const struct client *client)
{
	const struct client *other;
	unsigned int count = 0;

	TAILQ_FOREACH(other, &client->control->clients, link)
		count += other->pid == client->pid && other->uid == client->uid;
	return count > PROCESS_SHARE(CLIENTS_MAX);
}

struct client *client_add(struct control *control, int socket)
{
	struct client *client =
		control->client_count < CLIENTS_MAX ? calloc(1, sizeof(*client)) : NULL;

	if (!client) {
		log_error(&control->log,
			  "turned a client away: %u are connected, and the limit is %d",
			  control->client_count, CLIENTS_MAX);
		close(socket);
		return NULL;
	}
	client->control = control;
	client->socket = socket;
	identify(client);
	control->client_count++;
	TAILQ_INSERT_TAIL(&control->clients, client, link);
	if (!has_too_many_connections(client))
		return client;
	client_log(client, LOG_LEVEL_WARNING, "a process may have %d connections",
		   PROCESS_SHARE(CLIENTS_MAX));
	client_remove(client);
	return NULL;
}

void client_remove(struct client *client)
{
	close(client->socket);
	TAILQ_REMOVE(&client->control->clients, client, link);
	client->control->client_count--;
	free(client);
}
