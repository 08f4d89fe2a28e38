/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/stream/service.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "rsocket/core/socket.h"

static struct service {
	pthread_mutex_t lock;
	int epoll_fd;
	struct rdma_event_channel *channel;
	struct service_source events;
	service_handler *handler;
} service;

/* A child has no thread, and the descriptors are its parent's. */
static void reset(void)
{
	service = (struct service){.lock = PTHREAD_MUTEX_INITIALIZER, .epoll_fd = -1};
}

__attribute__((constructor)) static void prepare_service(void)
{
	reset();
	pthread_atfork(NULL, NULL, reset);
}

void service_lock(void)
{
	rsocket_lock(&service.lock);
}

void service_unlock(void)
{
	rsocket_unlock(&service.lock);
}

int service_add(struct service_source *source)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = source};

	return epoll_ctl(service.epoll_fd, EPOLL_CTL_ADD, source->fd, &event) < 0 ? -errno : 0;
}

void service_remove(struct service_source *source)
{
	epoll_ctl(service.epoll_fd, EPOLL_CTL_DEL, source->fd, NULL);
}

/* A source is fetched only with the lock, and singly, since a handler may remove any other. */
static void *serve(void *arg)
{
	for (;;) {
		struct epoll_event event;

		poll(&(struct pollfd){.fd = service.epoll_fd, .events = POLLIN}, 1, -1);
		service_lock();
		if (epoll_wait(service.epoll_fd, &event, 1, 0) == 1) {
			struct service_source *source = event.data.ptr;

			source->on_readable(source);
		}
		service_unlock();
	}
	return arg;
}

/* The program's signals are for its own threads. */
static int start(void)
{
	sigset_t all, before;
	pthread_t thread;
	int error;

	service.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (service.epoll_fd < 0)
		return -errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, NULL, serve, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error) {
		close(service.epoll_fd);
		service.epoll_fd = -1;
		return -error;
	}
	pthread_setname_np(thread, "uroce-rsocket");
	pthread_detach(thread);
	return 0;
}

static void close_channel(void)
{
	service_remove(&service.events);
	rdma_destroy_event_channel(service.channel);
	service.channel = NULL;
}

/* ENODEV follows the last event of a daemon that has ended. New sockets then try the next one. */
static void take_event(struct service_source *source __attribute__((unused)))
{
	struct rdma_cm_event *event, copy;
	uint8_t private_data[UINT8_MAX];

	if (rdma_get_cm_event(service.channel, &event) < 0) {
		if (errno == ENODEV)
			close_channel();
		return;
	}
	copy = *event;
	if (copy.param.conn.private_data)
		copy.param.conn.private_data = memcpy(private_data, copy.param.conn.private_data,
						      copy.param.conn.private_data_len);
	rdma_ack_cm_event(event);
	service.handler(&copy);
}

static int open_channel(void)
{
	int error;

	service.channel = rdma_create_event_channel();
	if (!service.channel)
		return -errno;
	service.events = (struct service_source){service.channel->fd, take_event};
	error = fcntl(service.events.fd, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
	if (!error && service.epoll_fd < 0)
		error = start();
	if (!error)
		error = service_add(&service.events);
	if (error)
		close_channel();
	return error;
}

int service_create_id(service_handler *handler, void *context, struct rdma_cm_id **id)
{
	const int error = service.channel ? 0 : open_channel();

	if (error)
		return error;
	service.handler = handler;
	return rdma_create_id(service.channel, id, context, RDMA_PS_TCP) < 0 ? -errno : 0;
}
