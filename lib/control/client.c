/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/client.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "abi/shared_memory.h"
#include "control/capture.h"
#include "control/cma/cma.h"
#include "control/device.h"
#include "engine/postpone.h"
#include "engine/server.h"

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
	const struct engine *engine = req->client->engine;
	struct device *device = name[0] ? device_find(engine, name) : engine->devices[0];

	if (!device)
		request_fail(req, ENODEV, "it has no such device: see `uroce status`");
	return device;
}

bool client_is_owner(const struct client *client)
{
	return client->uid == 0 || client->uid == geteuid();
}

void request_reply(struct request *req)
{
	struct client *client = req->client;
	int result;

	if (req->reply.error)
		abi_fds_close(&req->reply_fds);
	/* A program gets only the errno, and this is the refusal that people can't explain. */
	if (req->reply.error && req->cmd.op == ABI_MODIFY_QP)
		engine_warn(client->engine, "%s (pid %d): can't modify a QP: %s", client->name,
			    client->pid, req->reply.reason);
	else if (req->reply.error && req->cmd.op != ABI_QUERY_GID)
		engine_debug(client->engine, "%s (pid %d): refused: %s", client->name, client->pid,
			     req->reply.reason);

	req->reply.version = ABI_VERSION;
	result = abi_message_send(client->socket, &req->reply, sizeof(req->reply),
				  &req->reply_fds);
	abi_fds_close(&req->reply_fds);
	if (result)
		client_close(client);
}

static void serve(struct request *req, size_t len)
{
	if (len < sizeof(req->cmd.version) || req->cmd.version != ABI_VERSION)
		request_fail(
			req, EPROTO,
			"uroced " UROCE_VERSION
			" speaks version %d of the control protocol: use the libraries that came with it",
			ABI_VERSION);
	else if (len != sizeof(req->cmd))
		request_fail(req, EINVAL, "a request has %zu bytes, not %zu", sizeof(req->cmd),
			    len);
	else
		requests_serve(req);
}

static void read_request(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	struct client *client = arg;
	struct request *req = &client->req;
	ssize_t len;

	if (postpone_if_held_up(client))
		return;
	if (client->cm) {
		if (!cma_session_read(client->cm))
			client_close(client);
		return;
	}
	/* While a reply is owed, only the end of the connection can be what woke us. */
	if (req->lookup) {
		client_close(client);
		return;
	}
	memset(req, 0, sizeof(*req));
	req->client = client;
	len = abi_message_receive(client->socket, &req->cmd, sizeof(req->cmd),
				  &req->cmd_fds);
	if (len > 0)
		serve(req, (size_t)len);
	abi_fds_close(&req->cmd_fds);

	if (len > 0 && !req->lookup)
		request_reply(req);
	else if (len <= 0 && len != -EAGAIN)
		client_close(client);
}

/* The name goes into logs and JSON, so anything but printable ASCII becomes a question mark. */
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
	client->in_process = client->engine->config.mode != ENGINE_DAEMON && peer.pid == getpid();

	snprintf(path, sizeof(path), "/proc/%d/comm", peer.pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		got = read(fd, client->name, sizeof(client->name));
		close(fd);
	}
	client->name[got > 0 ? got - 1 : 0] = '\0';
	for (char *c = client->name; *c; c++) {
		if (*c < ' ' || *c > '~')
			*c = '?';
	}
}

static bool has_too_many_connections(const struct client *client)
{
	const struct client *other;
	unsigned int count = 0;

	TAILQ_FOREACH(other, &client->engine->clients, link)
		count += other->pid == client->pid && other->uid == client->uid;
	if (count <= PROCESS_SHARE(CLIENTS_MAX))
		return false;
	engine_warn(client->engine, "%s (pid %d): a process may have %d connections", client->name,
		    client->pid, PROCESS_SHARE(CLIENTS_MAX));
	return true;
}

void client_accept(struct engine *engine, int socket)
{
	struct client *client =
		engine->client_count < CLIENTS_MAX ? calloc(1, sizeof(*client)) : NULL;

	if (!client) {
		engine_error(engine, "turned a client away: %u are connected, and the limit is %d",
			     engine->client_count, CLIENTS_MAX);
		close(socket);
		return;
	}
	client->engine = engine;
	client->socket = socket;
	identify(client);
	engine->client_count++;
	TAILQ_INSERT_TAIL(&engine->clients, client, link);

	client->readable =
		event_new(engine->events, socket, EV_READ | EV_PERSIST, read_request, client);
	if (has_too_many_connections(client) || !client->readable ||
	    event_add(client->readable, NULL) < 0)
		client_close(client);
}

static size_t doorbells_size(const struct client *client)
{
	return client->engine->worker_count * sizeof(struct abi_doorbell);
}

static bool share_doorbells(struct request *req)
{
	const int fd = abi_memory_create("uroce-doorbells", doorbells_size(req->client));
	void *base;
	size_t size;

	if (!request_attach_fd(req, fd))
		return false;
	if (abi_memory_map(fd, &base, &size)) {
		request_fail(req, ENOMEM, "the daemon can't map more memory");
		return false;
	}
	req->client->shared_doorbells = base;
	return true;
}

static bool add_doorbell(struct request *req, struct device *device)
{
	struct client *client = req->client;
	const unsigned int index = client->doorbell_count;
	struct doorbell *doorbell = &client->doorbells[index];
	const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (!request_attach_fd(req, fd < 0 ? -errno : fd))
		return false;
	*doorbell = (struct doorbell){
		.shared = &client->shared_doorbells[index],
		.wake_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
		.client = client,
		.pq = device->dp.queues[index],
	};
	if (worker_add_doorbell(client->engine->workers[index], doorbell)) {
		close(doorbell->wake_fd);
		return request_attach_fd(req, -EMFILE);
	}
	client->doorbell_count++;
	return true;
}

static void close_device(struct client *client)
{
	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++) {
		while (!LIST_EMPTY(&client->objects[kind]))
			object_destroy(LIST_FIRST(&client->objects[kind]));
	}
	while (client->doorbell_count) {
		struct doorbell *doorbell = &client->doorbells[--client->doorbell_count];

		worker_remove_doorbell(client->engine->workers[client->doorbell_count], doorbell);
		close(doorbell->wake_fd);
	}
	if (client->shared_doorbells)
		munmap(client->shared_doorbells, doorbells_size(client));
	client->shared_doorbells = NULL;
	channel_close(&client->events);
	address_space_close(&client->space);
	usage_put(client->usage);
	client->usage = NULL;
	client->device = NULL;
}

void client_cmd_open(struct request *req)
{
	struct client *client = req->client;
	struct device *device = device_find(client->engine, req->cmd.open.device);
	const struct address_space_claim claim = {
		.pid = client->in_process ? gettid() : client->pid, /* its first thread may end */
		.uid = client->uid,
		.mem_file = req->cmd_fds.count ? req->cmd_fds.list[0] : -1,
		.probe_address = req->cmd.open.probe_address,
		.probe_value = req->cmd.open.probe_value,
	};
	bool shared;

	if (client->device || !device) {
		request_fail(req, device ? EBUSY : ENODEV,
			    device ? "a device is already open" : "the daemon has no such device");
		return;
	}
	client->usage = usage_get(device, client->pid, client->uid);
	if (!client->usage)
		request_fail(req, ENOMEM, "the daemon is out of memory");
	shared = client->usage && share_doorbells(req) &&
		 request_attach_fd(req, channel_open(&client->events, &device->events_lost));
	while (shared && client->doorbell_count < client->engine->worker_count)
		shared = add_doorbell(req, device);
	if (!shared) {
		close_device(client);
		return;
	}
	address_space_open(&client->space, &claim);
	client->device = device;
	engine_debug(client->engine, "%s (pid %d): opened %s", client->name, client->pid,
		     device->config->name);
	req->reply.opened.workers = client->doorbell_count;
	memcpy(req->reply.opened.quota, client->engine->config.quota,
	       sizeof(req->reply.opened.quota));
}

void client_close(struct client *client)
{
	if (client->req.lookup)
		port_resolve_cancel(client->req.lookup);
	if (client->capture)
		capture_stop(client->capture);
	if (client->cm)
		cma_session_close(client->cm);
	if (client->device)
		engine_debug(client->engine, "%s (pid %d): closed %s", client->name, client->pid,
			     client->device->config->name);
	close_device(client);
	if (client->readable)
		event_free(client->readable);
	close(client->socket);
	TAILQ_REMOVE(&client->engine->clients, client, link);
	client->engine->client_count--;
	free(client);
}
