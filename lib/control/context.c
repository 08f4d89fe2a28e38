/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/context.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/shared_memory.h"
#include "control/object.h"

static size_t shared_size(const struct client *client)
{
	return sizeof(struct abi_context) +
	       client->control->worker_count * sizeof(struct abi_doorbell);
}

static bool share_memory(struct request *req)
{
	const int fd = abi_memory_create("uroce-context", shared_size(req->client));
	void *base;
	size_t size;

	if (!request_attach_fd(req, fd))
		return false;
	if (abi_memory_map(fd, &base, &size)) {
		request_fail(req, ENOMEM, "the daemon can't map more memory");
		return false;
	}
	req->client->shared = base;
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
		.shared = &client->shared->doorbells[index],
		.wake_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
		.client = client,
		.pq = device->dp.queues[index],
	};
	if (worker_add_doorbell(client->control->workers[index], doorbell)) {
		close(doorbell->wake_fd);
		return request_attach_fd(req, -EMFILE);
	}
	client->doorbell_count++;
	return true;
}

void context_close(struct client *client)
{
	if (client->device) {
		client_log(client, LOG_LEVEL_DEBUG, "closed %s", client->device->config->name);
		LIST_REMOVE(&client->events, link);
	}
	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++) {
		while (!LIST_EMPTY(&client->objects[kind]))
			object_destroy(LIST_FIRST(&client->objects[kind]), NULL);
	}
	while (client->doorbell_count) {
		struct doorbell *doorbell = &client->doorbells[--client->doorbell_count];

		worker_remove_doorbell(client->control->workers[client->doorbell_count], doorbell);
		close(doorbell->wake_fd);
	}
	if (client->shared)
		munmap(client->shared, shared_size(client));
	client->shared = NULL;
	channel_close(&client->events);
	address_space_close(&client->space);
	usage_put(client->usage);
	client->usage = NULL;
	client->device = NULL;
}

void context_cmd_open(struct request *req)
{
	struct client *client = req->client;
	struct device *device = device_find(client->control, req->cmd.open.device);
	const struct address_space_claim claim = {
		.pid = client->in_process ? gettid()
					  : client->pid, /* The main thread may end first. */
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
	/* A ptracer's descendants share its rights, and only a daemon has none. */
	req->reply.opened.wants_ptracer = req->cmd.open.offers_ptracer &&
					  client->control->config.mode == ENGINE_DAEMON &&
					  address_space_is_forbidden(&claim);
	if (req->reply.opened.wants_ptracer)
		return;
	client->usage = usage_get(&device->usages, client->pid, client->uid);
	if (!client->usage)
		request_fail(req, ENOMEM, "the daemon is out of memory");
	shared = client->usage && share_memory(req) &&
		 request_attach_fd(req, channel_open(&client->events, &device->events_lost));
	while (shared && client->doorbell_count < client->control->worker_count)
		shared = add_doorbell(req, device);
	if (!shared) {
		context_close(client);
		return;
	}
	address_space_open(&client->space, &claim);
	client->device = device;
	LIST_INSERT_HEAD(&device->async_channels, &client->events, link);
	client_log(client, LOG_LEVEL_DEBUG, "opened %s", device->config->name);
	req->reply.opened.workers = client->doorbell_count;
	memcpy(req->reply.opened.quota, client->control->config.quota,
	       sizeof(req->reply.opened.quota));
}

void context_cmd_list_devices(struct request *req)
{
	const struct control *control = req->client->control;

	req->reply.devices.count = control->device_count;
	for (unsigned int i = 0; i < control->device_count; i++)
		device_describe(control->devices[i], &req->reply.devices.list[i]);
}

void context_cmd_query_port(struct request *req)
{
	struct device *device = req->client->device;
	struct abi_port *port = &req->reply.port;
	uint64_t counters[COUNTER_COUNT];

	device_read_counters(device, counters);
	port->state = device->link_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
	port->active_mtu = device_mtu(device);
	port->speed_mbps = port_state(device->port)->speed_mbps;
	port->bad_pkeys = (uint32_t)counters[COUNTER_rx_bad_pkey];
	port->bad_qkeys = (uint32_t)counters[COUNTER_rx_bad_qkey];
	memcpy(port->mac, device->link.mac, MAC_LEN);
}

void context_cmd_query_gid(struct request *req)
{
	const uint32_t index = req->cmd.gid_index;
	const struct port_gid *gid =
		&port_state(req->client->device->port)->gids[index % PORT_GIDS];
	struct abi_gid *reply = &req->reply.gid;

	if (index >= PORT_GIDS || !gid->valid) {
		request_fail(req, index >= PORT_GIDS ? EINVAL : ENODATA, "there is no GID %u",
			     index);
		return;
	}
	memcpy(&reply->gid, &gid->addr, sizeof(reply->gid));
	reply->ifindex = gid->ifindex;
	reply->vlan_id = gid->vlan_id;
	memcpy(reply->ifname, gid->ifname, sizeof(reply->ifname));
}
