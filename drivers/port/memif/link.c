/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Bringing a memif link up, and surviving the peer's death.
 *
 * The end that is there first listens, and one that outlives the listener takes over. Each end
 * sends one hello, with its descriptors. The link is up from the peer's hello until the socket
 * hangs up.
 */
#include <errno.h>
#include <poll.h>
#include <sys/mman.h>

#include <event2/event.h>

#include "abi/shared_memory.h"
#include "net/port.h"
#include "net/socket.h"
#include "port/memif/memif.h"

#define RETRY_MS 10
#define START_WAIT_MS 500
#define DRAIN_WAIT_MS 2000

static void release_peer(struct memif *self)
{
	if (self->peer_rings)
		munmap(self->peer_rings, self->peer_size);
	self->peer_rings = NULL;
	abi_fds_close(&self->peer_fds);
	close_fd(&self->socket);
}

static bool has_unread_frames(const struct memif *self)
{
	for (unsigned int i = 0; i < self->peer_queues; i++) {
		struct memif_ring *ring = &self->peer_rings[i];

		if (memif_record_at(ring, ring->tail)->len)
			return true;
	}
	return false;
}

/* The workers first get the peer's last frames, which tell its connections that it has gone. */
static void hang_up(struct port *port)
{
	struct memif *self = port->priv;

	self->draining_ms += RETRY_MS;
	if (self->draining_ms < DRAIN_WAIT_MS && has_unread_frames(self))
		return;
	self->draining_ms = 0;
	atomic_store(&self->peer_queues, 0);
	port_set_link(port, false);
	port_quiesce(port);
	release_peer(self);
	/* The next peer must not get what was meant for this one. */
	for (unsigned int i = 0; i < port->abilities.queues; i++)
		self->rings[i].tail = self->queues[i].known_tail = self->queues[i].head;
}

static int take_hello(struct port *port, uint32_t hello)
{
	struct memif *self = port->priv;
	const unsigned int queues = self->peer_fds.count - 1;
	void *rings;

	if (hello != MEMIF_HELLO || queues < 1 || queues > PORT_QUEUES_MAX ||
	    abi_memory_map(self->peer_fds.list[0], &rings, &self->peer_size) < 0)
		return -EPROTO;
	self->peer_rings = rings;
	if (self->peer_size < queues * sizeof(struct memif_ring))
		return -EPROTO;
	atomic_store(&self->peer_queues, queues);
	port_set_link(port, true);
	/* The peer may have sent, and signalled, before the workers could look. */
	for (unsigned int i = 0; i < port->abilities.queues; i++)
		port_wake(port, i);
	return 0;
}

/* Returns false if the peer has gone, or says anything but one hello. */
static bool read_peer(struct port *port)
{
	struct memif *self = port->priv;
	struct abi_fds fds = {0};
	uint32_t hello;
	const ssize_t len = abi_message_receive(self->socket, &hello, sizeof(hello), &fds);

	if (len != sizeof(hello) || self->peer_rings) {
		abi_fds_close(&fds);
		return len == -EAGAIN;
	}
	self->peer_fds = fds;
	return take_hello(port, hello) == 0;
}

/* Listens or connects, and sends our hello if the peer is there. */
static int find_peer(struct memif *self, struct error *error)
{
	const uint32_t hello = MEMIF_HELLO;
	const int result = rendezvous_connect(&self->rendezvous, &self->socket, error);

	if (self->socket >= 0 &&
	    abi_message_send(self->socket, &hello, sizeof(hello), &self->fds) < 0)
		release_peer(self);
	return result;
}

/* Takes the next step towards a link. Fails only if this end can neither listen nor connect. */
static int advance(struct port *port, struct error *error)
{
	struct memif *self = port->priv;

	if (self->socket < 0)
		return find_peer(self, error);
	if (self->draining_ms || !read_peer(port))
		hang_up(port);
	return 0;
}

static void on_event(evutil_socket_t fd, short what, void *port);

static void wait_for_next(struct port *port)
{
	static const struct timeval pause = {.tv_usec = 1000L * RETRY_MS};
	struct memif *self = port->priv;
	const int awaited = self->socket >= 0 ? self->socket : self->rendezvous.listener;
	const int fd = self->draining_ms ? -1 : awaited;

	event_assign(self->waiting, port->hooks.events, fd, fd < 0 ? 0 : EV_READ, on_event, port);
	event_add(self->waiting, fd < 0 ? &pause : NULL);
}

static void on_event(evutil_socket_t fd __rte_unused, short what __rte_unused, void *port)
{
	struct error unreported;

	advance(port, &unreported);
	wait_for_next(port);
}

int memif_link_start(struct port *port, struct error *error)
{
	struct memif *self = port->priv;

	self->waiting = evtimer_new(port->hooks.events, on_event, port);
	if (!self->waiting)
		return error_set(error, ENOMEM, "out of memory");
	for (int waited = 0; waited < START_WAIT_MS; waited += RETRY_MS) {
		const int result = advance(port, error);

		if (result)
			return result;
		if (self->rendezvous.listener >= 0 || port->wire_up)
			break;
		poll(&(struct pollfd){.fd = self->socket, .events = POLLIN}, 1, RETRY_MS);
	}
	wait_for_next(port);
	return 0;
}

void memif_link_stop(struct port *port)
{
	struct memif *self = port->priv;

	if (self->waiting)
		event_free(self->waiting);
	/* We stop listening first, so that the peer can start to as soon as it sees us hang up. */
	rendezvous_leave(&self->rendezvous);
	release_peer(self);
}
