/* SPDX-License-Identifier: BSD-3-Clause */
/* The native API: opening, closing and memory. */
#include "api/native.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define FIRST_CQ_DEPTH 256

#if UINTPTR_MAX == UINT64_MAX
_Static_assert(sizeof(struct uroce_options) == 64 && sizeof(struct uroce_conn_options) == 80 &&
		       sizeof(struct uroce_request) == 72 && sizeof(struct uroce_event) == 64,
	       "programs were built with these sizes");
#endif

static int watch(struct uroce *uroce, int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

	if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
	    epoll_ctl(uroce->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return -errno;
	return 0;
}

static int open_device(struct uroce *uroce, const struct uroce_options *options)
{
	struct abi_device devices[LIMIT_DEVICES];
	uint32_t count;
	const int error = client_list_devices(options->socket, devices, &count);

	if (error)
		return error;
	for (uint32_t i = 0; i < count; i++) {
		if (options->device && strcmp(options->device, devices[i].name) != 0)
			continue;
		memcpy(uroce->device, devices[i].name, sizeof(uroce->device));
		return client_open(options->socket, uroce->device, &uroce->context);
	}
	return -ENODEV;
}

static int open_queues(struct uroce *uroce)
{
	int error = client_pd_create(uroce->context, &uroce->pd);

	if (!error)
		error = client_channel_create(uroce->context, &uroce->channel);
	if (!error)
		error = client_cq_create(uroce->context, FIRST_CQ_DEPTH, uroce->channel,
					 sizeof(*uroce->cq), &uroce->cq);
	if (!error)
		error = watch(uroce, uroce->channel->verbs.fd);
	return error ? error : watch(uroce, uroce->context->extended.context.async_fd);
}

static int open_cm(struct uroce *uroce, const char *socket)
{
	const int error = client_cm_connect(&uroce->cm, socket);

	if (error)
		return error;
	uroce->has_cm = true;
	uroce->cm_fd = client_cm_create_channel(&uroce->cm, &uroce->cm_channel);
	return uroce->cm_fd < 0 ? uroce->cm_fd : watch(uroce, uroce->cm_fd);
}

int uroce_open(const struct uroce_options *options, struct uroce **result)
{
	static const struct uroce_options defaults;
	struct uroce *uroce;
	int error;

	if (!options)
		options = &defaults;
	if (!NATIVE_RESERVED_IS_ZERO(options))
		return -EINVAL;
	uroce = calloc(1, sizeof(*uroce));
	if (!uroce)
		return -ENOMEM;
	STAILQ_INIT(&uroce->with_events);
	uroce->cm_fd = -1;
	uroce->tick_fd = -1;
	abi_reserve_standard_fds();
	uroce->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	error = uroce->epoll_fd < 0 ? -errno : open_device(uroce, options);
	if (!error)
		error = open_queues(uroce);
	if (!error)
		error = open_cm(uroce, options->socket);
	if (error) {
		uroce_close(uroce);
		return error;
	}
	*result = uroce;
	return 0;
}

static void destroy_objects(struct uroce *uroce)
{
	while (!LIST_EMPTY(&uroce->listeners))
		uroce_unlisten(LIST_FIRST(&uroce->listeners));
	while (!LIST_EMPTY(&uroce->conns))
		native_conn_free(LIST_FIRST(&uroce->conns));
	while (!LIST_EMPTY(&uroce->closed))
		native_conn_free(LIST_FIRST(&uroce->closed));
	for (struct uroce_region *region = LIST_FIRST(&uroce->regions), *next; region;
	     region = next) {
		next = LIST_NEXT(region, link);
		uroce_deregister(region);
	}
	if (uroce->srq)
		client_srq_destroy(uroce->srq);
	if (uroce->cq)
		client_cq_destroy(uroce->cq);
	if (uroce->channel)
		client_channel_destroy(uroce->channel);
	if (uroce->pd)
		client_pd_destroy(uroce->pd);
}

static void close_if_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

void uroce_close(struct uroce *uroce)
{
	if (!uroce)
		return;
	destroy_objects(uroce);
	close_if_open(uroce->cm_fd);
	close_if_open(uroce->tick_fd);
	close_if_open(uroce->epoll_fd);
	if (uroce->has_cm)
		client_disconnect(&uroce->cm);
	if (uroce->context)
		client_close(uroce->context);
	free(uroce);
}

void *uroce_alloc(struct uroce *uroce, size_t size)
{
	void *memory;
	const int error = client_shm_alloc(uroce->context, size, &memory);

	if (!error)
		return memory;
	errno = -error;
	return NULL;
}

int uroce_free(struct uroce *uroce, void *memory)
{
	return memory ? client_shm_free(uroce->context, memory) : 0;
}

static unsigned int verbs_access(unsigned int access)
{
	return (access & (UROCE_LOCAL_WRITE | UROCE_REMOTE_WRITE) ? IBV_ACCESS_LOCAL_WRITE : 0) |
	       (access & UROCE_REMOTE_READ ? IBV_ACCESS_REMOTE_READ : 0) |
	       (access & UROCE_REMOTE_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0);
}

int uroce_register(struct uroce *uroce, void *memory, size_t size, unsigned int access,
		   struct uroce_region **result)
{
	const struct client_mr_attr attr = {uroce->pd, memory, size, (uintptr_t)memory,
					    verbs_access(access)};
	struct uroce_region *region;
	int error;

	if (access & ~(UROCE_LOCAL_WRITE | UROCE_REMOTE_READ | UROCE_REMOTE_WRITE))
		return -EINVAL;
	region = malloc(sizeof(*region));
	error = region ? client_mr_create(&attr, &region->mr) : -ENOMEM;
	if (error) {
		free(region);
		return error;
	}
	LIST_INSERT_HEAD(&uroce->regions, region, link);
	*result = region;
	return 0;
}

uint32_t uroce_key(const struct uroce_region *region)
{
	return region->mr->verbs.rkey;
}

int uroce_deregister(struct uroce_region *region)
{
	const int error = client_mr_destroy(region->mr);

	if (error)
		return error;
	LIST_REMOVE(region, link);
	free(region);
	return 0;
}

bool native_region_covers(const struct uroce *uroce, const struct uroce_region *region,
			  const void *buffer, size_t length, unsigned int access)
{
	const struct abi_region *range = &region->mr->region;
	const uint64_t offset = (uintptr_t)buffer - range->address;

	return region->mr->verbs.pd == &uroce->pd->verbs &&
	       !(verbs_access(access) & ~range->access) && offset <= range->length &&
	       length <= range->length - offset;
}

int native_reserve_completions(struct uroce *uroce, uint32_t count)
{
	const uint32_t needed = uroce->cq_entries + count;
	int error = 0;

	if (needed > LIMIT_CQE)
		return -ENOSPC;
	if (needed > (uint32_t)uroce->cq->verbs.cqe)
		error = client_cq_resize(uroce->cq, needed);
	if (!error)
		uroce->cq_entries = needed;
	return error;
}

int native_share_receives(struct uroce *uroce, uint32_t depth)
{
	struct ibv_srq_attr attr = {.max_wr = depth};

	return client_srq_create(uroce->pd, &attr, &uroce->srq);
}

int native_start_ticks(struct uroce *uroce, unsigned int seconds)
{
	const struct itimerspec period = {{.tv_sec = seconds}, {.tv_sec = seconds}};

	uroce->tick_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (uroce->tick_fd < 0 || timerfd_settime(uroce->tick_fd, 0, &period, NULL) < 0)
		return -errno;
	return watch(uroce, uroce->tick_fd);
}
