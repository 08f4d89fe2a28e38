/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Bringing a memif link up, and surviving the peer's death.
 *
 * The end that is there first serves, and a client that outlives its server takes over. Each end
 * says HELLO on the side socket, the drivers connect, and then each end says READY.
 *
 * The driver can't bear its control socket to hang up: it then unmaps the rings from EAL's
 * interrupt thread, under any worker that is in a burst, or aborts if it had yet to say hello. So
 * each driver is connected to its own control thread, which relays its messages over the side
 * socket. A death shows there, and we disconnect the driver once the workers are out of the rings.
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <event2/event.h>

#include "abi/trust.h"
#include "port/descriptors.h"
#include "port/eal.h"
#include "port/ethdev.h"
#include "port/memif.h"

#define LOG2_RING_SLOTS 10
#define HANDSHAKE_POLL_MS 1
#define RETRY_MS 10
#define START_WAIT_MS 500
#define SERVER_SUFFIX ".srv"
#define CLIENT_SUFFIX ".cli"

static void on_event(evutil_socket_t fd, short what, void *port);

static bool is_server(const struct memif *self)
{
	return self->meeting.listener >= 0;
}

static int start_device(struct port *port, unsigned int rings, struct error *error)
{
	const struct memif *self = port->own;
	const struct sockaddr_un name =
		meet_address(&self->meeting, is_server(self) ? SERVER_SUFFIX : CLIENT_SUFFIX);
	struct rte_eth_dev_info info;
	char devargs[224];
	int result;

	(void)snprintf(devargs, sizeof(devargs),
		       "net_memif,role=%s,socket=%s,socket-abstract=no,bsize=%u,rsize=%d",
		       is_server(self) ? "server" : "client", name.sun_path, MEMIF_BUFFER_SIZE,
		       LOG2_RING_SLOTS);
	result = ethdev_create(port, devargs, &info, error);
	/* The driver does not ask who connects, and only we ever need to. */
	if (result == 0)
		(void)chmod(name.sun_path, 0600);
	if (result == 0)
		result = ethdev_start(port, &(struct ethdev_options){.queues = rings}, error);
	return result;
}

/* These two return the control socket. */
static int connect_client_driver(struct port *port, unsigned int rings, struct error *error)
{
	const struct memif *self = port->own;
	int listener = meet_listen(&self->meeting, CLIENT_SUFFIX);
	int result = listener < 0 ? listener : start_device(port, rings, error);

	if (result == 0)
		result = meet_accept(listener);
	meet_unlink(&self->meeting, CLIENT_SUFFIX);
	descriptor_close(&listener);
	return result;
}

static int connect_server_driver(const struct memif *self)
{
	struct pollfd hello = {.fd = meet_connect(&self->meeting, SERVER_SUFFIX), .events = POLLIN};

	while (hello.fd >= 0 && poll(&hello, 1, -1) < 0 && errno == EINTR)
		continue;
	return hello.fd;
}

static void close_device(void *port)
{
	ethdev_close(port);
}

/* The server keeps its device, since the driver never closes a listening socket. */
static void disconnect_device(void *arg)
{
	struct port *port = arg;

	if (!is_server(port->own))
		ethdev_close(port);
	else if (port->device && rte_eth_dev_stop(port->ethdev) == 0)
		(void)rte_eth_dev_start(port->ethdev);
}

static void forget_peer(struct memif *self)
{
	if (self->peer_sleepers)
		munmap(self->peer_sleepers, sizeof(*self->peer_sleepers));
	self->peer_sleepers = NULL;
	meet_close_fds(&self->peer_hello);
	if (self->relaying)
		event_del(self->relaying);
	descriptor_close(&self->control);
	descriptor_close(&self->side);
	self->sent_ready = false;
}

static void hang_up(struct port *port)
{
	struct memif *self = port->own;

	atomic_store(&self->peer_queues, 0);
	port_set_link(port, false);
	if (port->opened)
		port->hooks.quiesce(port->hooks.arg);
	eal_call_between_interrupts(disconnect_device, port);
	forget_peer(self);
}

static int say_hello(struct port *port)
{
	const struct memif *self = port->own;
	struct meet_message hello = {.step = MEET_HELLO, .fd_count = 1, .fds = {self->sleepers_fd}};

	for (unsigned int i = 0; i < port->abilities.queues; i++)
		hello.fds[hello.fd_count++] = port->queues[i].wake_fd;
	return meet_send(self->side, MEET_SIDE, &hello);
}

static int say_ready(struct memif *self)
{
	self->sent_ready = true;
	return meet_send(self->side, MEET_SIDE, &(struct meet_message){.step = MEET_READY});
}

static int take_hello(struct port *port, struct meet_message *hello, struct error *error)
{
	struct memif *self = port->own;
	const unsigned int peer_queues = hello->fd_count - 1;

	self->peer_hello = *hello;
	hello->fd_count = 0;
	self->peer_sleepers = memif_map_sleepers(hello->fds[0]);
	if (!self->peer_sleepers)
		return -errno;
	self->control =
		is_server(self)
			? connect_server_driver(self)
			: connect_client_driver(port, RTE_MAX(port->abilities.queues, peer_queues),
						error);
	if (self->control < 0)
		return -ENOTCONN;
	event_assign(self->relaying, port->hooks.events, self->control, EV_READ | EV_PERSIST,
		     on_event, port);
	return event_add(self->relaying, NULL);
}

static int take_ready(struct port *port)
{
	struct memif *self = port->own;
	const int result = is_server(self) ? say_ready(self) : 0;

	if (result)
		return result;
	atomic_store(&self->peer_queues, self->peer_hello.fd_count - 1);
	port_set_link(port, true);
	/* The peer may have sent, and signalled, before the workers could look. */
	for (unsigned int i = 0; i < port->abilities.queues; i++)
		port_wake(port, i);
	return 0;
}

static int take_from_peer(struct port *port, struct error *error)
{
	struct memif *self = port->own;
	const bool shaking_hands = self->control >= 0 && !port->wire_up;
	struct meet_message message;
	int result = meet_receive(self->side, MEET_SIDE, &message);

	if (result)
		return result;
	if (message.step == MEET_HELLO && message.fd_count > 1 && !self->peer_sleepers)
		result = take_hello(port, &message, error);
	else if (message.step == MEET_DRIVER && shaking_hands)
		result = meet_send(self->control, MEET_CONTROL, &message);
	else if (message.step == MEET_READY && shaking_hands)
		result = take_ready(port);
	else
		result = -EPROTO;
	meet_close_fds(&message);
	return result;
}

static int take_from_driver(struct memif *self)
{
	struct meet_message message;
	int result =
		self->control < 0 ? -EAGAIN : meet_receive(self->control, MEET_CONTROL, &message);

	if (result)
		return result;
	result = meet_send(self->side, MEET_SIDE, &message);
	meet_close_fds(&message);
	return result;
}

/* The driver does not announce that it has connected, so the client has to poll. */
static bool is_connecting(const struct memif *self)
{
	return !is_server(self) && self->peer_sleepers && !self->sent_ready;
}

static int finish_connecting(struct port *port)
{
	struct memif *self = port->own;
	struct rte_eth_link link;
	struct rte_mbuf *none;

	if (rte_eth_link_get_nowait(port->ethdev, &link) < 0 || !link.link_status)
		return 0;
	/* A ring has no room for the server's frames until the client has looked at it once. */
	for (uint32_t ring = 0; ring < self->peer_hello.fd_count - 1; ring++)
		(void)rte_eth_rx_burst(port->ethdev, (uint16_t)ring, &none, 0);
	return say_ready(self);
}

/* Takes the role that is free, and opens the side socket if the peer is there. */
static int find_peer(struct port *port, struct error *error)
{
	struct memif *self = port->own;
	int result = meet_serve(&self->meeting);

	if (result == -EAGAIN) {
		self->side = meet_connect(&self->meeting, "");
		if (self->side == -EPERM)
			return error_set(
				error, EPERM,
				"another user holds %s; choose another path, or set " ABI_TRUSTED_UID_VARIABLE
				" to that user's number",
				self->meeting.path);
		result = self->side == -EACCES ? -EACCES : 0;
	}
	if (result)
		return error_set(error, -result,
				 "can't use %s (%s); choose a path that both ends may write to",
				 self->meeting.path, strerror(-result));
	if (is_server(self) && !port->device) {
		meet_unlink(&self->meeting, SERVER_SUFFIX);
		result = start_device(port, PORT_QUEUES_MAX, error);
		if (result) {
			eal_call_between_interrupts(close_device, port);
			return result;
		}
	}
	if (is_server(self))
		self->side = meet_accept(self->meeting.listener);
	if (self->side >= 0 && say_hello(port) < 0)
		descriptor_close(&self->side);
	return 0;
}

/* Does whatever can be done now. Fails only if this end can't take up its role. */
static int advance(struct port *port, struct error *error)
{
	struct memif *self = port->own;
	int result = 0;

	if (self->side >= 0) {
		while (result == 0) {
			result = take_from_peer(port, error);
			if (result == -EAGAIN)
				result = take_from_driver(self);
		}
		if (result == -EAGAIN)
			result = is_connecting(self) ? finish_connecting(port) : 0;
		if (result == 0)
			return 0;
		hang_up(port);
		/* A server that has not died would only refuse us again at once. */
		if (meet_serve(&self->meeting) == -EAGAIN)
			return 0;
	}
	return find_peer(port, error);
}

static void wait_for_next(struct port *port, bool failed)
{
	struct memif *self = port->own;
	const int listener = failed ? -1 : self->meeting.listener;
	const int fd = self->side >= 0 ? self->side : listener;
	const struct timeval pause = {.tv_usec = 1000L * (fd < 0 ? RETRY_MS : HANDSHAKE_POLL_MS)};

	event_del(self->waiting);
	event_assign(self->waiting, port->hooks.events, fd, fd < 0 ? 0 : EV_READ, on_event, port);
	event_add(self->waiting, fd < 0 || is_connecting(self) ? &pause : NULL);
}

static void on_event(evutil_socket_t fd, short what, void *port)
{
	struct error unreported;

	(void)fd;
	(void)what;
	wait_for_next(port, advance(port, &unreported) < 0);
}

int memif_link_start(struct port *port, struct error *error)
{
	struct memif *self = port->own;

	self->waiting = evtimer_new(port->hooks.events, on_event, port);
	self->relaying = evtimer_new(port->hooks.events, on_event, port);
	if (!self->waiting || !self->relaying)
		return error_set(error, ENOMEM, "out of memory");
	for (int waited = 0; waited < START_WAIT_MS; waited += HANDSHAKE_POLL_MS) {
		const int result = advance(port, error);

		if (result)
			return result;
		if (is_server(self) || port->wire_up)
			break;
		poll((struct pollfd[]){{.fd = self->side, .events = POLLIN},
				       {.fd = self->control, .events = POLLIN}},
		     2, HANDSHAKE_POLL_MS);
	}
	wait_for_next(port, false);
	return 0;
}

void memif_link_stop(struct port *port)
{
	struct memif *self = port->own;

	eal_call_between_interrupts(close_device, port);
	/* In this order the peer finds the server's role free when it hears of our going. */
	meet_leave(&self->meeting);
	forget_peer(self);
	if (self->waiting)
		event_free(self->waiting);
	if (self->relaying)
		event_free(self->relaying);
}
