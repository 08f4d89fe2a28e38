/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/device/context.h"

#include <fcntl.h>
#include <poll.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include "abi/doorbell.h"
#include "client/connection/embed.h"

/* The descriptors that ABI_OPEN returns. */
enum {
	FD_SHARED,
	FD_ASYNC_EVENTS,
	FD_FIRST_WORKER,
};

int client_list_devices(const char *socket, struct abi_device list[LIMIT_DEVICES], uint32_t *count)
{
	struct abi_request request = {.op = ABI_LIST_DEVICES};
	struct client_connection connection;
	struct abi_reply reply;
	int error = client_connect_engine(&connection, socket);

	if (error)
		return error;
	error = client_call(&connection, &request, &reply);
	client_disconnect(&connection);
	if (error)
		return error;
	if (reply.devices.count > LIMIT_DEVICES)
		return -EPROTO;
	*count = reply.devices.count;
	memcpy(list, reply.devices.list, sizeof(reply.devices.list));
	return 0;
}

/*
 * /proc/self is the first thread's, which may have ended. A process that is not dumpable, as after
 * dropping root, can open the file only by being dumpable for the length of that one call.
 */
static int open_own_memory(void)
{
	static const char path[] = "/proc/thread-self/mem";
	int fd;

	client_hold_forks();
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0 && errno == EACCES && prctl(PR_GET_DUMPABLE) != 1) {
		prctl(PR_SET_DUMPABLE, 1);
		fd = open(path, O_RDWR | O_CLOEXEC);
		prctl(PR_SET_DUMPABLE, 0);
	}
	client_release_forks();
	return fd;
}

/*
 * Under Yama a process can name one other that may trace it. We do so only if the daemon has been
 * refused, since that replaces any choice of the program's own, such as MPI's of "any".
 */
static void permit_daemon(const struct client_connection *connection)
{
	const pid_t daemon = abi_peer(connection->fd).pid;

	if (daemon > 0)
		prctl(PR_SET_PTRACER, (unsigned long)daemon);
}

static int call_open(struct client_context *context, const char *device, struct abi_fds *fds)
{
	struct abi_request request = {.op = ABI_OPEN, .open.offers_ptracer = true};
	uint64_t *probe = &request.open.probe_value;
	struct abi_fds memory = {0};
	struct abi_reply reply;
	int error;

	if (strlen(device) >= sizeof(request.open.device))
		return -ENODEV;
	snprintf(request.open.device, sizeof(request.open.device), "%s", device);
	if (getrandom(probe, sizeof(*probe), GRND_NONBLOCK) < 0)
		*probe = ~(uint64_t)(uintptr_t)context;
	request.open.probe_address = (uintptr_t)probe;

	memory.list[0] = client_is_host(&context->connection) ? -1 : open_own_memory();
	memory.count = memory.list[0] >= 0;
	error = client_call_fds(&context->connection, &request, &memory, &reply, fds);
	if (!error && reply.opened.wants_ptracer) {
		permit_daemon(&context->connection);
		request.open.offers_ptracer = false;
		error = client_call_fds(&context->connection, &request, &memory, &reply, fds);
	}
	abi_fds_close(&memory);
	context->worker_count = reply.opened.workers;
	memcpy(context->quota, reply.opened.quota, sizeof(context->quota));
	return error;
}

/* On success no descriptor is left in `fds` but those that the caller must close. */
static int adopt_descriptors(struct client_context *context, struct abi_fds *fds)
{
	void *base;
	int error;

	/* The kernel drops the descriptors that a process has no room for. */
	if (fds->count != FD_FIRST_WORKER + context->worker_count)
		return client_refuse("ibv_open_device", EMFILE,
				     "the process is out of descriptors");
	error = client_map_shared(fds->list[FD_SHARED], &base, &context->shared_size);
	if (error)
		return error;

	context->shared = base;
	/* An engine inside the program reads its memory without a system call. */
	if (!client_is_host(&context->connection))
		context->staging.shared = &context->shared->staging;
	context->extended.context.async_fd = fds->list[FD_ASYNC_EVENTS];
	event_pipe_init(&context->async_events, fds->list[FD_ASYNC_EVENTS]);
	for (uint32_t i = 0; i < context->worker_count; i++) {
		context->workers[i].doorbell = &context->shared->doorbells[i];
		context->workers[i].wake_fd = fds->list[FD_FIRST_WORKER + i];
	}
	fds->count = FD_SHARED + 1;
	return 0;
}

static int attach(struct client_context *context, const char *socket, const char *device)
{
	struct abi_fds fds = {0};
	int error = client_connect_engine(&context->connection, socket);

	if (error)
		return error;
	error = call_open(context, device, &fds);
	if (!error)
		error = adopt_descriptors(context, &fds);
	abi_fds_close(&fds);
	if (error)
		client_disconnect(&context->connection);
	return error;
}

int client_open(const char *socket, const char *device, struct client_context **result)
{
	struct client_context *context = calloc(1, sizeof(*context));
	const int error = context ? attach(context, socket, device) : -ENOMEM;

	if (error) {
		free(context);
		return error;
	}
	context->assist = client_find_assist(&context->connection);
	shm_pool_init(&context->pool, &context->connection);
	context->watch.pool = &context->pool;
	context->watch.cache = &context->region_cache;
	pthread_mutex_init(&context->staging.lock, NULL);
	pthread_mutex_init(&context->lock, NULL);
	pthread_cond_init(&context->acknowledged, NULL);
	*result = context;
	return 0;
}

static void free_nothing(void *object)
{
	(void)object;
}

void client_close(struct client_context *context)
{
	if (client_is_inherited(context))
		return;
	client_hang_up(&context->connection);
	watch_close(&context->watch);
	client_disconnect(&context->connection);
	event_pipe_close(&context->async_events);
	for (uint32_t i = 0; i < context->worker_count; i++)
		close(context->workers[i].wake_fd);
	munmap(context->shared, context->shared_size);
	shm_pool_fini(&context->pool);
	tdestroy(context->event_sources, free_nothing);
	tdestroy(context->regions, free_nothing);
	free(context);
}

bool client_check_gone(struct client_context *context)
{
	struct pollfd hang_up = {.fd = context->connection.fd, .events = POLLRDHUP};

	if (!client_is_gone(context) && poll(&hang_up, 1, 0) > 0)
		atomic_store(&context->connection.gone, true);
	return client_is_gone(context);
}

int client_shm_free(struct client_context *context, void *address)
{
	struct shm_block *block;

	if (client_is_inherited(context))
		return 0;
	block = shm_pool_unlist(&context->pool, address);
	if (!block)
		return -EINVAL;
	/* The block's next user must be out of reach of a region that still covers it. */
	watch_before(&(struct watch_change){
		.hole = {(uintptr_t)address, (uintptr_t)address + block->size, ABI_HOLE_UNMAPPED}});
	shm_pool_put(&context->pool, block);
	return 0;
}
