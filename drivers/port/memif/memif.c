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
#include <rte_prefetch.h>

#include "abi/shared_memory.h"
#include "crc/crc32.h"
#include "net/static_addr.h"
#include "wire/icrc.h"

/* A call costs little, and the peer can work on these frames while we build the next. */
#define TX_BURST 32
/* Of a longer burst, the peer can start on the first frames while the rest are copied. */
#define PUBLISH_BYTES (16U << 10)
/* A burst ends here, so that its frames are still in the nearest cache when they are stored. */
#define RECEIVE_BYTES (64U << 10)
/* Covers any frame's headers up to the BTH. Shorter frames are left for the transport to check. */
#define FRONT_LEN 128U
/* From this length on, claiming cache lines ahead only slows the copy down. */
#define LONG_FRAME 2048U
#define CLAIM_MIN (4U * CACHE_LINE)

static_assert(MEMIF_FRAME_MAX >= FRAME_MAX, "a frame must fit one record");
static_assert(ABI_FDS_MAX >= 1 + PORT_QUEUES_MAX, "a hello must fit one message");

static uint32_t record_size(uint32_t frame_len)
{
	return RTE_ALIGN_CEIL((uint32_t)offsetof(struct memif_record, frame) + frame_len,
			      CACHE_LINE);
}

/* Copies a frame out of the ring, and checks the ICRC of a long one in the same pass. */
static void take_frame(const struct port *port, struct rte_mbuf *frame, const uint8_t *from,
		       uint32_t len)
{
	uint8_t *to = rte_pktmbuf_mtod(frame, uint8_t *);
	const uint32_t icrc_at = len - ICRC_LEN;
	uint32_t crc, stored;
	unsigned int l2_len;
	uint16_t type;

	frame->pkt_len = frame->data_len = (uint16_t)len;
	if (len < 2 * FRONT_LEN) {
		rte_memcpy(to, from, len);
		return;
	}
	memcpy(to, from, FRONT_LEN);
	l2_len = frame_l2_len(frame, &type);
	crc = icrc_begin(to + l2_len, FRONT_LEN - l2_len);
	crc = crc32_copy(crc, to + FRONT_LEN, from + FRONT_LEN, icrc_at - FRONT_LEN);
	memcpy(&stored, from + icrc_at, ICRC_LEN);
	memcpy(to + icrc_at, &stored, ICRC_LEN);
	if (crc == le32toh(stored))
		frame->ol_flags = port->abilities.icrc_good_flag;
}

/*
 * A receiver that has been waiting takes only what was published together. Looking for more would
 * cost it one more cache line from the peer, which is most likely empty.
 */
static uint16_t receive_from(struct port *port, unsigned int index, struct memif_ring *ring,
			     struct rte_mbuf **frames, uint16_t room)
{
	const bool was_empty = ((const struct memif *)port->priv)->queues[index].was_empty;
	const uint32_t first = atomic_load_explicit(&ring->tail, memory_order_relaxed);
	uint32_t tail = first;
	uint16_t count = 0;

	while (count < room && tail - first < RECEIVE_BYTES) {
		const struct memif_record *record = memif_record_at(ring, tail);
		const uint32_t word = atomic_load_explicit(&record->len, memory_order_acquire);
		const uint32_t len = RTE_MIN(word & ~MEMIF_MORE, MEMIF_FRAME_MAX);

		if (!len)
			break;
		frames[count] = rte_pktmbuf_alloc(port->pool);
		if (unlikely(!frames[count])) {
			port->queues[index].drops[PORT_RX_NO_MBUF]++;
			break;
		}
		tail += record_size(len);
		/* The processor's own prefetcher stops at the end of each page. */
		for (uint32_t at = 0; at <= (word & MEMIF_MORE ? len : 0); at += CACHE_LINE)
			rte_prefetch1(memif_record_at(ring, tail + at));
		take_frame(port, frames[count++], record->frame, len);
		if (was_empty && !(word & MEMIF_MORE))
			break;
	}
	if (count)
		atomic_store_explicit(&ring->tail, tail, memory_order_release);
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
	queue->was_empty = count == 0;
	return count;
}

/* The frame's mbufs are its headers, its payload and its trailer. */
static void put_with_icrc(uint8_t *to, const struct rte_mbuf *headers)
{
	const uint8_t *front = rte_pktmbuf_mtod(headers, const uint8_t *);
	const struct rte_mbuf *payload = headers->next;
	uint32_t crc = icrc_begin(front + headers->l2_len, headers->data_len - headers->l2_len);

	rte_memcpy(to, front, headers->data_len);
	to += headers->data_len;
	crc = crc32_copy(crc, to, rte_pktmbuf_mtod(payload, const void *), payload->data_len);
	icrc_put_trailer(to + payload->data_len, crc, payload->data_len);
}

static void put_frame(const struct port *port, uint8_t *to, const struct rte_mbuf *frame)
{
	if (frame->ol_flags & port->abilities.icrc_wanted_flag) {
		put_with_icrc(to, frame);
		return;
	}
	for (const struct rte_mbuf *part = frame; part; to += part->data_len, part = part->next)
		memcpy(to, rte_pktmbuf_mtod(part, const void *), part->data_len);
}

/*
 * Takes the cache lines of the next record from the peer while this one is being written, but for
 * the first, which the peer will poll. That record is likely to be as long as this one.
 */
static void claim_ahead(struct memif_queue *queue, struct memif_ring *ring, uint32_t end)
{
	const uint32_t next_end = end + RTE_MAX(end - queue->head, CLAIM_MIN);

	if (next_end - queue->known_tail >= MEMIF_RING_BYTES)
		return;
	if ((int32_t)(queue->claimed - end) < 0)
		queue->claimed = end;
	while ((int32_t)(next_end - queue->claimed) > 0) {
		const uint8_t *line = (void *)memif_record_at(ring, queue->claimed += CACHE_LINE);

#ifdef __x86_64__
		/* The builtin would prefetch for reading, unless we built for a newer processor. */
		__asm__ volatile("prefetchw %0" : : "m"(*line));
#else
		__builtin_prefetch(line, 1);
#endif
	}
}

/*
 * Returns how many frames it took. The first length is stored last, so that the peer sees them all
 * at once. An ACK that came before the reply that it was held for would hand the CPU back to a
 * program that spins for both.
 */
static uint16_t publish_some(struct port *port, unsigned int index, struct rte_mbuf **frames,
			     uint16_t count)
{
	struct memif *self = port->priv;
	struct memif_queue *queue = &self->queues[index];
	struct memif_ring *ring = &self->rings[index];
	const uint32_t first = queue->head;
	struct memif_record *last = NULL;
	uint16_t first_len = 0, last_len = 0, taken = 0;

	for (; taken < count && queue->head - first < PUBLISH_BYTES; taken++) {
		struct memif_record *record = memif_record_at(ring, queue->head);
		const uint32_t len = frames[taken]->pkt_len;
		const uint32_t end = queue->head + record_size(len);

		/* Only the host's frames can be longer, and only if its MTU has been raised. */
		if (unlikely(len > MEMIF_FRAME_MAX)) {
			port->queues[index].drops[PORT_TX_ERRORS]++;
			continue;
		}
		if (end - queue->known_tail >= MEMIF_RING_BYTES - sizeof(*record))
			queue->known_tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
		if (end - queue->known_tail >= MEMIF_RING_BYTES)
			break;
		if (len < LONG_FRAME)
			claim_ahead(queue, ring, end);
		put_frame(port, record->frame, frames[taken]);
		if (first_len) {
			first_len |= MEMIF_MORE;
			last = record;
			last_len = (uint16_t)len;
			atomic_store_explicit(&last->len, last_len | MEMIF_MORE,
					      memory_order_relaxed);
		} else {
			first_len = (uint16_t)len;
		}
		queue->head = end;
	}
	if (last)
		atomic_store_explicit(&last->len, last_len, memory_order_relaxed);
	if (first_len) {
		atomic_store_explicit(&memif_record_at(ring, queue->head)->len, 0,
				      memory_order_relaxed);
		atomic_store_explicit(&memif_record_at(ring, first)->len, first_len,
				      memory_order_release);
	}
	return taken;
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
	uint16_t sent = 0, taken;

	while (sent < count && (taken = publish_some(port, index, frames + sent, count - sent)))
		sent += taken;
	if (sent > 0)
		wake_peer(port->priv, index);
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
	port->abilities.tx_burst = TX_BURST;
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
	result = port_offer_icrc(port, true, error) ?: port_make_pool(port, false, error);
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
