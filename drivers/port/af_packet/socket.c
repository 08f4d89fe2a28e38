/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rings are TPACKET_V2, which unlike V3 hands each frame over at once. The transmit ring sends
 * a burst without a break, where sendmmsg would yield to the receiver that each frame wakes.
 */
#include "port/af_packet/socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <linux/virtio_net.h>
#include <rte_mbuf.h>

#include "net/socket.h"
#include "wire/bytes.h"

/* A slot holds the largest RoCE frame whatever the MTU, which may grow. */
#define SLOT_BYTES 4608U
#define BLOCK_BYTES (256U << 10) /* whole pages, of any size */
#define BLOCK_SLOTS (BLOCK_BYTES / SLOT_BYTES)
#define RX_BLOCKS 64U
#define RX_SLOTS (RX_BLOCKS * BLOCK_SLOTS)
/* Fewer frames than the usual queueing disciplines hold, so that we wait before they drop. */
#define TX_BLOCKS 8U
#define TX_SLOTS (TX_BLOCKS * BLOCK_SLOTS)
#define RING_BYTES ((size_t)(RX_BLOCKS + TX_BLOCKS) * BLOCK_BYTES)
#define LONG_FRAME_BYTES (sizeof(struct virtio_net_hdr) + ETHERNET_LEN + IPV6_LEN + UINT16_MAX)

#ifndef VIRTIO_NET_HDR_GSO_UDP_L4
#define VIRTIO_NET_HDR_GSO_UDP_L4 5
#endif

/* Passes UDP to port 4791 that came in for our MAC or a group. Any VLAN tag is already off. */
static int attach_filter(int fd)
{
	enum {
		TYPE = 3,
		IPV4 = 5,
		IPV6 = 12,
		PORT = 16,
		ACCEPT,
		DROP
	};
#define BRANCH(at, test, value, yes, no) \
	[at] = BPF_JUMP(BPF_JMP | (test) | BPF_K, value, (yes) - ((at) + 1), (no) - ((at) + 1))
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BRANCH(1, BPF_JEQ, PACKET_HOST, TYPE, 2),
		BRANCH(2, BPF_JEQ, PACKET_MULTICAST, TYPE, DROP),
		[TYPE] = BPF_STMT(BPF_LD | BPF_H | BPF_ABS, ETHERNET_LEN - 2),
		BRANCH(4, BPF_JEQ, ETH_P_IP, IPV4, IPV6),
		/* The protocol, the fragment offset, and the port behind any options. */
		[IPV4] = BPF_STMT(BPF_LD | BPF_B | BPF_ABS, ETHERNET_LEN + 9),
		BRANCH(6, BPF_JEQ, IPPROTO_UDP, 7, DROP),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, ETHERNET_LEN + 6),
		BRANCH(8, BPF_JSET, 0x1fff, DROP, 9),
		BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, ETHERNET_LEN),
		BPF_STMT(BPF_LD | BPF_H | BPF_IND, ETHERNET_LEN + 2),
		BPF_STMT(BPF_JMP | BPF_JA, PORT - IPV6),
		/* The next header and the port. */
		BRANCH(IPV6, BPF_JEQ, ETH_P_IPV6, 13, DROP),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, ETHERNET_LEN + 6),
		BRANCH(14, BPF_JEQ, IPPROTO_UDP, 15, DROP),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, ETHERNET_LEN + IPV6_LEN + 2),
		BRANCH(PORT, BPF_JEQ, ROCE_UDP_PORT, ACCEPT, DROP),
		[ACCEPT] = BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
		[DROP] = BPF_STMT(BPF_RET | BPF_K, 0),
	};
#undef BRANCH
	const struct sock_fprog program = {.len = RTE_DIM(code), .filter = code};

	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
}

int packet_socket_open(struct packet_socket *self, unsigned int ifindex, _Atomic uint64_t *drops)
{
	static const struct tpacket_req rx = {BLOCK_BYTES, RX_BLOCKS, SLOT_BYTES, RX_SLOTS};
	static const struct tpacket_req tx = {BLOCK_BYTES, TX_BLOCKS, SLOT_BYTES, TX_SLOTS};
	/* A socket for one protocol would not be told of VLAN tags. */
	const struct sockaddr_ll address = {AF_PACKET, htons(ETH_P_ALL),
					    .sll_ifindex = (int)ifindex};
	const int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	void *ring;

	*self = (struct packet_socket){.fd = fd, .drops = drops};
	if (fd < 0 || attach_filter(fd) < 0 ||
	    set_option(fd, SOL_PACKET, PACKET_VERSION, TPACKET_V2) < 0 ||
	    set_option(fd, SOL_PACKET, PACKET_VNET_HDR, true) < 0 ||
	    set_option(fd, SOL_PACKET, PACKET_COPY_THRESH, true) < 0 ||
	    setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &rx, sizeof(rx)) < 0 ||
	    setsockopt(fd, SOL_PACKET, PACKET_TX_RING, &tx, sizeof(tx)) < 0)
		return -errno;
	/* This spares the host a copy of each frame that it sends. The filter drops them anyway. */
	(void)set_option(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, true);
	set_buffer_size(fd, SO_RCVBUFFORCE, SO_RCVBUF, RX_BLOCKS * BLOCK_BYTES / 2);
	set_buffer_size(fd, SO_SNDBUFFORCE, SO_SNDBUF, TX_BLOCKS * BLOCK_BYTES);

	ring = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return -errno;
	self->ring = ring;
	self->long_frame = malloc(LONG_FRAME_BYTES);
	if (!self->long_frame)
		return -ENOMEM;
	return bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ? -errno : 0;
}

void packet_socket_close(struct packet_socket *self)
{
	free(self->long_frame);
	if (self->ring)
		munmap(self->ring, RING_BYTES);
	close_fd(&self->fd);
}

/* The transmit ring's slots follow the receive ring's. */
static struct tpacket2_hdr *slot_at(const struct packet_socket *self, unsigned int index)
{
	return (struct tpacket2_hdr *)&self
		->ring[index / BLOCK_SLOTS * BLOCK_BYTES + index % BLOCK_SLOTS * SLOT_BYTES];
}

static uint32_t get_status(const struct tpacket2_hdr *slot)
{
	return __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE);
}

static void set_status(struct tpacket2_hdr *slot, uint32_t status)
{
	__atomic_store_n(&slot->tp_status, status, __ATOMIC_RELEASE);
}

/* A frame that overflows its slot waits whole on the socket, if the socket's buffer had room. */
static const uint8_t *read_long_frame(struct packet_socket *self, const struct tpacket2_hdr *slot)
{
	ssize_t len;

	if (!(slot->tp_status & TP_STATUS_COPY))
		return NULL;
	/* The socket reports once that its link has been down. */
	do
		len = recv(self->fd, self->long_frame, LONG_FRAME_BYTES, 0);
	while (len < 0 && errno == ENETDOWN);
	if (len != (ssize_t)(sizeof(struct virtio_net_hdr) + slot->tp_len))
		return NULL;
	return &self->long_frame[sizeof(struct virtio_net_hdr)];
}

/* Copies the slot's next frame, of `room` bytes at most. Returns its length, or 0 if it is lost. */
static uint32_t copy_frame(struct packet_socket *self, const struct tpacket2_hdr *slot, uint8_t *to,
			   uint32_t room)
{
	const uint8_t *frame = (const uint8_t *)slot + slot->tp_mac;
	const struct virtio_net_hdr *offloads = (const struct virtio_net_hdr *)frame - 1;

	if (train_has_more(&self->train))
		return train_next(&self->train, to);
	if (slot->tp_snaplen < slot->tp_len)
		frame = read_long_frame(self, slot);
	if (unlikely(!frame)) {
		self->drops[PORT_RX_MISSED]++;
		return 0;
	}
	if (offloads->gso_type == VIRTIO_NET_HDR_GSO_UDP_L4 &&
	    offloads->gso_size + (uint32_t)UNDERLAY_MAX <= room &&
	    train_start(&self->train, frame, slot->tp_len, offloads->gso_size))
		return train_next(&self->train, to);
	if (unlikely(slot->tp_len > room)) {
		self->drops[PORT_RX_TOO_LONG]++;
		return 0;
	}
	memcpy(to, frame, slot->tp_len);
	return slot->tp_len;
}

static void restore_vlan_tag(struct rte_mbuf *frame, const struct tpacket2_hdr *slot)
{
	uint8_t *start = rte_pktmbuf_mtod(frame, uint8_t *) - VLAN_TAG_LEN;
	const size_t tag_at = offsetof(struct ethhdr, h_proto);

	rte_pktmbuf_prepend(frame, VLAN_TAG_LEN);
	memmove(start, &start[VLAN_TAG_LEN], tag_at);
	put_be16(&start[tag_at], slot->tp_vlan_tpid);
	put_be16(&start[tag_at + sizeof(uint16_t)], slot->tp_vlan_tci);
}

uint16_t packet_socket_receive(struct packet_socket *self, struct rte_mempool *pool,
			       struct rte_mbuf **frames, uint16_t room)
{
	uint16_t count = 0;

	while (count < room) {
		struct tpacket2_hdr *slot = slot_at(self, self->rx_head);
		const uint32_t status = get_status(slot);
		struct rte_mbuf *frame;

		if (!(status & TP_STATUS_USER))
			break;
		frame = rte_pktmbuf_alloc(pool);
		if (unlikely(!frame)) {
			self->drops[PORT_RX_NO_MBUF]++;
			break;
		}
		frame->pkt_len = frame->data_len =
			(uint16_t)copy_frame(self, slot, rte_pktmbuf_mtod(frame, uint8_t *),
					     rte_pktmbuf_tailroom(frame));
		if (likely(frame->pkt_len > 0)) {
			if (status & TP_STATUS_VLAN_VALID)
				restore_vlan_tag(frame, slot);
			frames[count++] = frame;
		} else {
			rte_pktmbuf_free(frame);
		}
		if (!train_has_more(&self->train)) {
			set_status(slot, TP_STATUS_KERNEL);
			self->rx_head = (self->rx_head + 1) % RX_SLOTS;
		}
	}
	return count;
}

static struct tpacket2_hdr *tx_slot(const struct packet_socket *self, unsigned int ahead)
{
	return slot_at(self, RX_SLOTS + (self->tx_head + ahead) % TX_SLOTS);
}

/* The slot's virtio header stays zero, which asks for no offload. */
static void request_send(struct tpacket2_hdr *slot, const struct rte_mbuf *frame)
{
	uint8_t *to =
		(uint8_t *)slot + TPACKET_ALIGN(sizeof(*slot)) + sizeof(struct virtio_net_hdr);

	slot->tp_len = sizeof(struct virtio_net_hdr) + frame->pkt_len;
	for (; frame; frame = frame->next)
		to = mempcpy(to, rte_pktmbuf_mtod(frame, const void *), frame->data_len);
	set_status(slot, TP_STATUS_SEND_REQUEST);
}

/*
 * ENOBUFS means a full queue if that holds frames of ours, and otherwise that a rule drops this
 * frame. But a queue that has been full before may have drained since the send, so we try once
 * more.
 */
static bool may_pass_later(struct packet_socket *self, int code)
{
	int queued;

	if (code != ENOBUFS || self->qdisc_is_empty)
		return code == EAGAIN || code == ENETDOWN;
	self->qdisc_is_empty = ioctl(self->fd, SIOCOUTQ, &queued) < 0 || queued == 0;
	self->qdisc_has_filled |= !self->qdisc_is_empty;
	return self->qdisc_has_filled;
}

/* The kernel stops at the first frame that it can't send. We take that and the rest back. */
uint16_t packet_socket_transmit(struct packet_socket *self, struct rte_mbuf **frames,
				uint16_t count)
{
	uint16_t offered = 0, taken = 0;
	int code;

	for (; offered < count && get_status(tx_slot(self, offered)) == TP_STATUS_AVAILABLE;
	     offered++)
		request_send(tx_slot(self, offered), frames[offered]);
	if (offered == 0)
		return 0;
	code = send(self->fd, NULL, 0, MSG_DONTWAIT) < 0 ? errno : EAGAIN;
	while (taken < offered && !(get_status(tx_slot(self, taken)) &
				    (TP_STATUS_SEND_REQUEST | TP_STATUS_WRONG_FORMAT)))
		taken++;
	for (uint16_t i = taken; i < offered; i++)
		set_status(tx_slot(self, i), TP_STATUS_AVAILABLE);
	self->tx_head = (self->tx_head + taken) % TX_SLOTS;
	self->qdisc_is_empty &= taken == 0;
	if (taken < offered && !may_pass_later(self, code)) {
		self->drops[PORT_TX_ERRORS]++;
		taken++;
	}
	rte_pktmbuf_free_bulk(frames, taken);
	return taken;
}

unsigned int packet_socket_take_missed(const struct packet_socket *self)
{
	struct tpacket_stats stats = {0};

	(void)getsockopt(self->fd, SOL_PACKET, PACKET_STATISTICS, &stats,
			 &(socklen_t){sizeof(stats)});
	return stats.tp_drops;
}
