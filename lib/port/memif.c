/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Shared memory to one other daemon.
 *
 * Queue N transmits on ring N. The ends may have different numbers of queues: of R rings that the
 * peer sends on, our queue N of Q receives from N, N + Q, and so on.
 */
#include "port/memif.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "port/compat.h"
#include "port/derived.h"
#include "port/descriptors.h"
#include "port/ethdev.h"
#include "wire/layout.h"

static_assert(MEMIF_BUFFER_SIZE >= FRAME_MAX, "a frame must fit one buffer");

static uint16_t memif_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			      uint16_t room)
{
	struct memif *self = port->own;
	const unsigned int rings = atomic_load_explicit(&self->peer_queues, memory_order_acquire);
	const unsigned int stride = port->abilities.queues;
	unsigned int *first = &self->turns[queue].first_ring;
	uint16_t count = 0;
	unsigned int ring;

	if (queue >= rings)
		return 0;
	if (likely(queue + stride >= rings))
		return rte_eth_rx_burst(port->ethdev, (uint16_t)queue, frames, room);

	/* Rings take turns to go first, so that a busy one starves no other. */
	ring = *first = *first + stride < rings && *first >= queue ? *first + stride : queue;
	do {
		count += rte_eth_rx_burst(port->ethdev, (uint16_t)ring, &frames[count],
					  room - count);
		ring = ring + stride < rings ? ring + stride : queue;
	} while (ring != *first && count < room);
	return count;
}

static uint16_t memif_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			       uint16_t count)
{
	const struct memif *self = port->own;
	const unsigned int receivers = self->peer_hello.fd_count - 1;
	const unsigned int receiver = likely(queue < receivers) ? queue : queue % receivers;
	_Atomic uint32_t *asleep = &self->peer_sleepers->queues[receiver].asleep;
	const uint16_t sent = rte_eth_tx_burst(port->ethdev, (uint16_t)queue, frames, count);

	if (sent == 0)
		return 0;
	/* Either the peer's last look sees the frames, or we see its flag. */
	atomic_thread_fence(memory_order_seq_cst);
	if (atomic_load_explicit(asleep, memory_order_relaxed) && atomic_exchange(asleep, 0))
		eventfd_write(self->peer_hello.fds[1 + receiver], 1);
	return sent;
}

static void memif_set_asleep(struct port *port, unsigned int queue, bool asleep)
{
	const struct memif *self = port->own;

	atomic_store_explicit(&self->sleepers->queues[queue].asleep, asleep, memory_order_relaxed);
	if (asleep)
		atomic_thread_fence(memory_order_seq_cst);
}

struct memif_sleepers *memif_map_sleepers(int fd)
{
	void *sleepers = mmap(NULL, sizeof(struct memif_sleepers), PROT_READ | PROT_WRITE,
			      MAP_SHARED, fd, 0);

	return sleepers == MAP_FAILED ? NULL : sleepers;
}

static int make_doorbells(struct port *port)
{
	struct memif *self = port->own;

	self->sleepers_fd = memfd_create("uroce-memif", MFD_CLOEXEC);
	if (self->sleepers_fd < 0 || ftruncate(self->sleepers_fd, sizeof(*self->sleepers)) < 0)
		return -errno;
	self->sleepers = memif_map_sleepers(self->sleepers_fd);
	if (!self->sleepers)
		return -errno;
	for (unsigned int i = 0; i < port->abilities.queues; i++) {
		port->queues[i].wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (port->queues[i].wake_fd < 0)
			return -errno;
	}
	return 0;
}

static void describe(struct port *port)
{
	const struct memif *self = port->own;
	const struct port_config *config = &port->config;

	if (config->address_count > 0)
		derived_mac(&config->addresses[0].addr, port->state.mac);
	else
		memcpy(port->state.mac, (uint8_t[]){0x02, 0, 0, 0, 0, 1 + self->meeting.seat},
		       MAC_LEN);
	port->state.mtu = config->mtu ? config->mtu : VIRTUAL_MTU;
	port->mtu_max = RTE_MIN(port->state.mtu, MEMIF_BUFFER_SIZE - ETHERNET_LEN - VLAN_TAG_LEN);
	port->abilities.chains = MEMIF_CHAINS;
	port->abilities.reaches_mapped = true;
	port->abilities.links_late = true;
	port->sifts = config->host_if != NULL;
}

static int memif_check(const struct port_config *config, const char *path, struct error *error)
{
	(void)config;
	return meet_check(path, error);
}

static int memif_open(struct port *port, const char *path, struct error *error)
{
	struct memif *self = aligned_alloc(alignof(struct memif), sizeof(*self));
	int result;

	if (!self)
		return error_set(error, ENOMEM, "out of memory");
	*self = (struct memif){.sleepers_fd = -1, .side = -1, .control = -1};
	port->own = self;
	result = meet_join(&self->meeting, path, error);
	if (result)
		return result;
	result = make_doorbells(port);
	if (result)
		return error_set(error, -result, "can't make the memif port's doorbells: %s",
				 strerror(-result));
	describe(port);
	result = ethdev_make_pool(port, false, error);
	return result ? result : memif_link_start(port, error);
}

static void memif_close(struct port *port)
{
	struct memif *self = port->own;

	if (!self)
		return;
	memif_link_stop(port);
	for (unsigned int i = 0; i < port->abilities.queues; i++)
		descriptor_close(&port->queues[i].wake_fd);
	if (self->sleepers)
		munmap(self->sleepers, sizeof(*self->sleepers));
	descriptor_close(&self->sleepers_fd);
	free(self);
}

const struct port_kind memif_kind = {
	.name = "memif",
	.argument = "PATH",
	.takes_host_if = true,
	.check = memif_check,
	.open = memif_open,
	.close = memif_close,
	.receive = memif_receive,
	.transmit = memif_transmit,
	.set_asleep = memif_set_asleep,
};
