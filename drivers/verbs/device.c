/* SPDX-License-Identifier: BSD-3-Clause */
/* Listing and opening devices, their asynchronous events, and fork. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/sysfs.h"
#include "client/events.h"
#include "driver.h"

struct device {
	struct ibv_device verbs;
	void *provider[16]; /* libmlx5 and libefa look here to recognise their own: all NULL */
	__be64 guid;
	int index;
	struct sockaddr_un daemon;
	struct device *next;
};

/* Every device ever listed. Open contexts point to them, and programs compare the pointers. */
static struct device *_Atomic devices;

static struct device *device_of(struct ibv_device *verbs)
{
	return (struct device *)verbs;
}

static struct device *find_or_add(const struct device *wanted)
{
	struct device *device;

	for (device = devices; device; device = device->next)
		if (device->guid == wanted->guid && device->index == wanted->index &&
		    strcmp(device->verbs.name, wanted->verbs.name) == 0 &&
		    strcmp(device->daemon.sun_path, wanted->daemon.sun_path) == 0)
			return device;

	device = malloc(sizeof(*device));
	if (!device)
		return NULL;
	*device = *wanted;
	device->next = devices;
	while (!atomic_compare_exchange_weak(&devices, &device->next, device))
		;
	return device;
}

static struct device *listed_device(const struct sockaddr_un *daemon,
				    const struct abi_device *found, int index)
{
	struct device device = {
		.verbs = {.node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB},
		.index = index,
		.daemon = *daemon,
	};
	struct ibv_device *verbs = &device.verbs;

	memcpy(&device.guid, found->guid, sizeof(device.guid));
	snprintf(verbs->name, sizeof(verbs->name), "%.*s", ABI_NAME_MAX - 1, found->name);
	snprintf(verbs->dev_name, sizeof(verbs->dev_name), ABI_SYSFS_NODE_FORMAT, index);
	snprintf(verbs->dev_path, sizeof(verbs->dev_path),
		 ABI_SYSFS_VERBS "/" ABI_SYSFS_NODE_FORMAT, index);
	snprintf(verbs->ibdev_path, sizeof(verbs->ibdev_path), ABI_SYSFS_DEVICES "/%.*s",
		 ABI_NAME_MAX - 1, found->name);
	return find_or_add(&device);
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	struct abi_device found[LIMIT_DEVICES];
	struct sockaddr_un daemon;
	struct ibv_device **list;
	uint32_t count = 0;
	int error = client_find_socket(&daemon);

	if (num_devices)
		*num_devices = 0;
	if (!error)
		error = client_list_devices(daemon.sun_path, found, &count);
	/* A machine with no daemon is one with no device. */
	if (error && error != -ENOENT && error != -ECONNREFUSED)
		return fail(error);

	list = calloc(count + 1, sizeof(struct ibv_device *));
	if (!list)
		return NULL;
	for (uint32_t i = 0; i < count; i++) {
		list[i] = (struct ibv_device *)listed_device(&daemon, &found[i], (int)i);
		if (!list[i]) {
			free(list);
			return fail(-ENOMEM);
		}
	}
	if (num_devices)
		*num_devices = (int)count;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
	return device_of(device)->guid;
}

/* The kernel's index. Given one, UCX asks RDMA netlink about the device, and prints errors. */
int ibv_get_device_index(struct ibv_device *device)
{
	return -1;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct client_context *client;
	struct verbs_context *extended;
	const int error = client_open(device_of(device)->daemon.sun_path, device->name, &client);

	if (error)
		return fail(error);
	extended = &client->extended;
	extended->sz = sizeof(*extended);
	extended->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
	extended->context.device = device;
	extended->context.cmd_fd = client->connection.fd;
	extended->context.num_comp_vectors = (int)client->worker_count;
	install_cq_ops(extended);
	install_domain_ops(extended);
	install_memory_ops(extended);
	install_qp_ops(extended);
	install_query_ops(extended);
	install_srq_ops(extended);
	install_memcheck_ops(extended);
	return &extended->context;
}

int ibv_close_device(struct ibv_context *context)
{
	client_close(client_context_of(context));
	return 0;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	return minus_one_or_zero(client_get_async_event(client_context_of(context), event));
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	client_ack_async_event(event);
}

const char *ibv_get_sysfs_path(void)
{
	return "/sys";
}

/* Returns the length of the file's text without its newline, or -1. */
int ibv_read_sysfs_file(const char *dir, const char *file, char *buffer, size_t size)
{
	char path[PATH_MAX];
	ssize_t len;
	int fd;

	snprintf(path, sizeof(path), "%s/%s", dir, file);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	len = read(fd, buffer, size);
	close(fd);
	if (len > 0 && buffer[len - 1] == '\n')
		len--;
	if (len < 0 || (size_t)len == size)
		return -1;
	buffer[len] = '\0';
	return (int)len;
}

/* The engine reaches memory by address and pins no page, so copy-on-write cannot mislead it. */
int ibv_fork_init(void)
{
	return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}

int ibv_dontfork_range(void *base, size_t size)
{
	return 0;
}

int ibv_dofork_range(void *base, size_t size) __attribute__((alias("ibv_dontfork_range")));
