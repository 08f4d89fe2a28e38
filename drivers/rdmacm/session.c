/* SPDX-License-Identifier: BSD-3-Clause */
/* The lock, the connection to the daemon, and its devices. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "rdmacm.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t acknowledged = PTHREAD_COND_INITIALIZER;
static _Thread_local int cancel_state;
static struct session *newest;

/* The child keeps only the thread that forked. Its first call makes a session of its own. */
static void reset_in_child(void)
{
	pthread_mutex_init(&lock, NULL);
	pthread_cond_init(&acknowledged, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, reset_in_child);
}

void cm_lock(void)
{
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&lock);
}

void cm_unlock(void)
{
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(cancel_state, NULL);
}

void await_acknowledgements(const struct id *id)
{
	while (id->unacknowledged && !id->session->connection.inherited)
		pthread_cond_wait(&acknowledged, &lock);
}

void acknowledge(struct id *id)
{
	if (--id->unacknowledged == 0)
		pthread_cond_broadcast(&acknowledged);
}

static int session_open(struct session *session)
{
	session->list = ibv_get_device_list(&session->device_count);
	if (!session->list)
		return -ENODEV;

	const int error =
		session->device_count ? client_cm_connect(&session->connection, NULL) : -ENODEV;

	if (error)
		ibv_free_device_list(session->list);
	return error;
}

int session_get(struct session **current)
{
	if (!newest || newest->connection.gone || newest->connection.inherited) {
		struct session *session = calloc(1, sizeof(*session));
		const int error = session ? session_open(session) : -ENOMEM;

		if (error) {
			free(session);
			return error;
		}
		session->previous = newest;
		newest = session;
	}
	*current = newest;
	return 0;
}

static struct ibv_context *open_device(struct session *session, int index)
{
	struct device *device = &session->devices[index];

	if (!device->verbs)
		device->verbs = ibv_open_device(session->list[index]);
	return device->verbs;
}

int session_bind_device(struct id *id, const char *name)
{
	struct session *session = id->session;

	for (int i = 0; i < session->device_count; i++) {
		struct device *device = &session->devices[i];

		if (strcmp(ibv_get_device_name(session->list[i]), name) != 0)
			continue;
		if (!open_device(session, i))
			return -errno;
		if (!device->pd)
			device->pd = ibv_alloc_pd(device->verbs);
		if (!device->pd)
			return -errno;
		id->public.verbs = device->verbs;
		id->public.pd = device->pd;
		id->public.port_num = 1;
		return 0;
	}
	return -ENODEV;
}

struct ibv_context **rdma_get_devices(int *num_devices)
{
	struct session *session;
	int count = 0;

	cm_lock();

	const int error = session_get(&session);
	struct ibv_context **list = error ? NULL : calloc(LIMIT_DEVICES + 1, sizeof(*list));

	for (int i = 0; list && i < session->device_count; i++) {
		list[count] = open_device(session, i);
		count += list[count] != NULL;
	}
	cm_unlock();
	if (error)
		errno = -error;
	if (num_devices)
		*num_devices = count;
	return list;
}

void rdma_free_devices(struct ibv_context **list)
{
	free(list);
}

int session_default_xrcd(struct id *id, struct ibv_xrcd **xrcd)
{
	struct ibv_xrcd_init_attr attr = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					  O_CREAT};
	struct device *device = id->session->devices;
	int error;

	cm_lock();
	while (device->verbs != id->public.verbs)
		device++;
	if (!device->xrcd)
		device->xrcd = ibv_open_xrcd(device->verbs, &attr);
	error = device->xrcd ? 0 : -errno;
	*xrcd = device->xrcd;
	cm_unlock();
	return error;
}
