/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Shared memory to one other daemon.
 *
 * Queue N transmits on ring N. The ends may have different numbers of queues: of R rings that the
 * peer sends on, our queue N of Q receives from N, N + Q, and so on.
 */
#include "port/memif/memif.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <rte_memcpy.h>

#include "abi/shared_memory.h"
#include "net/static_addr.h"

/* Of a longer burst, the peer can start on the first frames while the rest are copied. */
#define PUBLISH_MAX 16

static_assert(MEMIF_FRAME_MAX >= FRAME_MAX, "a frame must fit one slot");
static_assert(ABI_FDS_MAX >= 1 + PORT_QUEUES_MAX, "a hello must fit one message");

static uint16_t receive_from(struct port *port, unsigned int index, struct memif_ring *ring,
			     struct rte_mbuf **frames, uint16_t room)
{
	const uint32_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
	uint16_t count = 0;

	while (count < room &&
	       atomic_load_explicit(&ring->slots[(tail + count) % MEMIF_SLOTS].sequence,
				    memory_order_acquire) == tail + count + 1)
		count++;
	if (count == 0)
		return 0;
	if (unlikely(rte_pktmbuf_alloc_bulk(port->pool, frames, count) < 0)) {
		port->queues[index].drops[PORT_RX_NO_MBUF]++;
		return 0;
	}
	for (uint16_t i = 0; i < count; i++) {
		const struct memif_slot *slot = &ring->slots[(tail + i) % MEMIF_SLOTS];
		const uint32_t len = atomic_load_explicit(&slot->len, memory_order_relaxed);

		frames[i]->pkt_len = frames[i]->data_len = (uint16_t)RTE_MIN(len, MEMIF_FRAME_MAX);
		rte_memcpy(rte_pktmbuf_mtod(frames[i], void *), slot->frame, frames[i]->data_len);
	}
	atomic_store_explicit(&ring->tail, tail + count, memory_order_release);
	return count;
}

static uint16_t memif_receive(struct port *port, unsigned int index, struct rte_mbuf **frames,
			      uint16_t room)
{
	struct memif *self = port->priv;
	struct memif_queue *queue = &self->queues[index];
	const unsigned int rings = atomic_load_explicit(&self->peer_queues, memory_order_acquire);
	const unsigned int stride = port->abilities.queues;
	unsigned int ring = queue->first_ring;
	uint16_t count = 0;

	if (index >= rings)
		return 0;
	/* Rings take turns to go first, so that a busy one starves no other. */
	ring = queue->first_ring = ring + stride < rings && ring >= index ? ring + stride : index;
	do {
		count += receive_from(port, index, &self->peer_rings[ring], &frames[count],
				      room - count);
		ring = ring + stride < rings ? ring + stride : index;
	} while (ring != queue->first_ring && count < room);
	return count;
}

static void fill_slot(struct memif_slot *slot, const struct rte_mbuf *frame)
{
	uint8_t *to = slot->frame;

	for (const struct rte_mbuf *part = frame; part; to += part->data_len, part = part->next)
		rte_memcpy(to, rte_pktmbuf_mtod(part, const void *), part->data_len);
	atomic_store_explicit(&slot->len, frame->pkt_len, memory_order_relaxed);
}

/*
 * The first slot is published last, so that the peer sees the frames all at once. An ACK that came
 * before the reply that it was held for would hand the CPU back to a program that spins for both.
 */
static void publish(struct memif_ring *ring, uint32_t first, uint32_t end)
{
	for (uint32_t sequence = end; sequence != first; sequence--)
		atomic_store_explicit(&ring->slots[(sequence - 1) % MEMIF_SLOTS].sequence, sequence,
				      memory_order_release);
}

static void wake_peer(const struct memif *self, unsigned int ring)
{
	const unsigned int queues = self->peer_fds.count - 1;
	const unsigned int receiver = likely(ring < queues) ? ring : ring % queues;
	_Atomic uint32_t *asleep = &self->peer_rings[receiver].asleep;

	/* Either the peer's last look sees the frames, or we see its flag. */
	atomic_thread_fence(memory_order_seq_cst);
	if (atomic_load_explicit(asleep, memory_order_relaxed) && atomic_exchange(asleep, 0))
		eventfd_write(self->peer_fds.list[1 + receiver], 1);
}

static uint16_t memif_transmit(struct port *port, unsigned int index, struct rte_mbuf **frames,
			       uint16_t count)
{
	struct memif *self = port->priv;
	struct memif_queue *queue = &self->queues[index];
	struct memif_ring *ring = &self->rings[index];
	uint32_t published = queue->head;
	uint16_t sent = 0;

	if (queue->head + count - queue->known_tail > MEMIF_SLOTS)
		queue->known_tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
	for (; sent < count && queue->head - queue->known_tail < MEMIF_SLOTS; sent++) {
		/* Only the host's frames can be longer, and only if its MTU has been raised. */
		if (unlikely(frames[sent]->pkt_len > MEMIF_FRAME_MAX)) {
			port->queues[index].drops[PORT_TX_ERRORS]++;
			continue;
		}
		fill_slot(&ring->slots[queue->head % MEMIF_SLOTS], frames[sent]);
		if (++queue->head - published == PUBLISH_MAX) {
			publish(ring, published, queue->head);
			published = queue->head;
		}
	}
	publish(ring, published, queue->head);
	if (sent > 0)
		wake_peer(self, index);
	rte_pktmbuf_free_bulk(frames, sent);
	return sent;
}

static void memif_set_asleep(struct port *port, unsigned int queue, bool asleep)
{
	const struct memif *self = port->priv;

	atomic_store_explicit(&self->rings[queue].asleep, asleep, memory_order_relaxed);
	if (asleep)
		atomic_thread_fence(memory_order_seq_cst);
}

static int make_rings(struct port *port)
{
	struct memif *self = port->priv;
	const int fd = abi_memory_create("uroce-memif",
					 port->abilities.queues * sizeof(struct memif_ring));
	void *rings;
	int result;

	if (fd < 0)
		return fd;
	self->fds.list[self->fds.count++] = fd;
	result = abi_memory_map(fd, &rings, &self->size);
	if (result)
		return result;
	self->rings = rings;
	for (unsigned int i = 0; i < port->abilities.queues; i++) {
		port->queues[i].wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (port->queues[i].wake_fd < 0)
			return -errno;
		self->fds.list[self->fds.count++] = port->queues[i].wake_fd;
	}
	return 0;
}

static void describe(struct port *port)
{
	const struct memif *self = port->priv;
	const struct port_config *config = &port->config;

	if (config->address_count > 0)
		static_addr_mac(&config->addresses[0].addr, port->state.mac);
	else
		memcpy(port->state.mac, (uint8_t[]){0x02, 0, 0, 0, 0, 1 + self->rendezvous.end},
		       MAC_LEN);
	port->state.mtu = config->mtu ? config->mtu : VIRTUAL_MTU;
	port->mtu_max = RTE_MIN(port->state.mtu, MEMIF_FRAME_MAX - ETHERNET_LEN - VLAN_TAG_LEN);
	port->abilities.chains = true;
	port->abilities.reaches_mapped = true;
	port->abilities.links_late = true;
}

static int memif_check(const struct port_config *config __rte_unused, const char *path,
		       struct error *error)
{
	return rendezvous_check(path, error);
}

static int memif_open(struct port *port, const char *path, struct error *error)
{
	struct memif *self = port->priv;
	int result;

	self->socket = -1;
	result = rendezvous_join(&self->rendezvous, path, error);
	if (result)
		return result;
	result = make_rings(port);
	if (result)
		return error_set(error, -result, "can't make the memif port's rings: %s",
				 strerror(-result));
	describe(port);
	result = port_make_pool(port, false, error);
	return result ? result : memif_link_start(port, error);
}

static void memif_close(struct port *port)
{
	struct memif *self = port->priv;

	memif_link_stop(port);
	if (self->rings)
		munmap(self->rings, self->size);
	abi_fds_close(&self->fds);
}

const struct port_ops memif_ops = {
	.priv_size = sizeof(struct memif),
	.check = memif_check,
	.open = memif_open,
	.close = memif_close,
	.receive = memif_receive,
	.transmit = memif_transmit,
	.set_asleep = memif_set_asleep,
};
