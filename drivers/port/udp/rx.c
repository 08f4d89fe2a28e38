/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * From datagrams to frames. Each datagram is copied behind the headers that it must have had, and
 * its ICRC is checked in the same pass. A frame that passes is flagged, as by a NIC's offload.
 */
#include <netinet/udp.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include <rte_mbuf.h>

#include "net/gids.h"
#include "port/udp/udp.h"
#include "wire/ip_id.h"
#include "wire/packet.h"

#define MESSAGES 16
#define MESSAGE_BYTES 65536
/* Long trains are read a few at a time, so that they are still in the cache when they are used. */
#define BATCH_BYTES (2 * MESSAGE_BYTES)
#define DATAGRAM_MAX (FRAME_MAX - UNDERLAY_MAX)

#define EPOLL_INTERVAL 16

#define PEERS 256
/* So many bad ICRCs with never a good one are no accident. */
#define NAT_AFTER 3

struct peer {
	struct ip_addr addr;
	struct ip_id_history ids;
	bool passed;	  /* a packet of its has had a good ICRC */
	uint8_t failures; /* before that */
};

/* The message that is being cut into frames. */
struct train {
	const uint8_t *next;
	uint32_t left;
	uint32_t segment_len;
	bool started;
	struct peer *peer;
	struct underlay underlay;
};

struct udp_rx {
	struct train train;
	struct udp_listener listener; /* that the messages came from */
	uint32_t unbinds;	      /* the queue's count when that was picked */
	uint32_t reads;
	bool asleep;
	bool came_alone; /* the last message */
	unsigned int next, count;
	unsigned int wanted; /* from the next recvmmsg() */
	struct mmsghdr messages[MESSAGES];
	struct {
		struct iovec data;
		union socket_address name;
		alignas(struct cmsghdr) uint8_t control[3 * CMSG_SPACE(sizeof(int))];
	} parts[MESSAGES];
	struct peer peers[PEERS];
	alignas(RTE_CACHE_LINE_SIZE) uint8_t buffers[MESSAGES][MESSAGE_BYTES];
};

static void reset_message(struct udp_rx *rx, unsigned int i)
{
	rx->parts[i].data = (struct iovec){rx->buffers[i], MESSAGE_BYTES};
	rx->messages[i].msg_hdr = (struct msghdr){
		.msg_name = &rx->parts[i].name,
		.msg_namelen = sizeof(rx->parts[i].name),
		.msg_iov = &rx->parts[i].data,
		.msg_iovlen = 1,
		.msg_control = rx->parts[i].control,
		.msg_controllen = sizeof(rx->parts[i].control),
	};
}

struct udp_rx *udp_rx_create(void)
{
	struct udp_rx *rx = aligned_alloc(alignof(struct udp_rx), sizeof(*rx));

	if (!rx)
		return NULL;
	memset(rx, 0, offsetof(struct udp_rx, buffers));
	rx->listener.fd = -1;
	rx->wanted = MESSAGES;
	for (unsigned int i = 0; i < MESSAGES; i++)
		reset_message(rx, i);
	return rx;
}

/*
 * Most traffic comes to one address, and asking epoll first would add a tenth to the latency. So
 * the last listener is read directly. epoll gives the others their turns, and has the last word
 * before the worker sleeps.
 */
static bool pick_listener(struct udp_queue *queue)
{
	const uint32_t unbinds = queue->unbinds;
	struct udp_rx *rx = queue->rx;
	struct epoll_event ready;

	if (rx->listener.fd >= 0 && rx->unbinds == unbinds && !rx->asleep &&
	    ++rx->reads % EPOLL_INTERVAL)
		return true;
	if (epoll_wait(queue->epoll_fd, &ready, 1, 0) != 1)
		return false;
	rx->listener = *(const struct udp_listener *)ready.data.ptr;
	rx->unbinds = unbinds;
	return true;
}

void udp_set_asleep(struct port *port, unsigned int queue, bool asleep)
{
	((struct udp_port *)port->priv)->queues[queue].rx->asleep = asleep;
}

static bool read_messages(struct udp_queue *queue)
{
	struct udp_rx *rx = queue->rx;
	int count;

	if (!pick_listener(queue))
		return false;
	/* Looking in vain for a second datagram takes half as long as reading the first. */
	count = recvmmsg(rx->listener.fd, rx->messages,
			 rx->came_alone && rx->reads % EPOLL_INTERVAL ? 1 : rx->wanted, 0, NULL);
	rx->next = 0;
	rx->count = count > 0 ? (unsigned int)count : 0;
	if (count > 0) {
		uint32_t longest = BATCH_BYTES / MESSAGES;

		for (int i = 0; i < count; i++)
			longest = RTE_MAX(longest, rx->messages[i].msg_len);
		rx->wanted = BATCH_BYTES / longest;
		rx->came_alone = count == 1;
	}
	return count > 0;
}

/* A peer whose slot is taken by another only loses its history. */
static struct peer *find_peer(struct udp_rx *rx, const struct ip_addr *addr)
{
	struct peer *peer = &rx->peers[ip_hash(addr) % PEERS];

	if (!ip_equal(&peer->addr, addr))
		*peer = (struct peer){.addr = *addr};
	return peer;
}

static void read_control(struct msghdr *message, struct route *route, uint32_t *segment_len)
{
	for (struct cmsghdr *each = CMSG_FIRSTHDR(message); each;
	     each = CMSG_NXTHDR(message, each)) {
		int value = *CMSG_DATA(each);

		if (each->cmsg_len == CMSG_LEN(sizeof(value)))
			memcpy(&value, CMSG_DATA(each), sizeof(value));
		if (each->cmsg_level == SOL_UDP)
			*segment_len = (uint32_t)value;
		else if (each->cmsg_type == IP_TOS || each->cmsg_type == IPV6_TCLASS)
			route->traffic_class = (uint8_t)value;
		else
			route->hop_limit = (uint8_t)value;
	}
}

static void start_train(const struct port *port, struct udp_queue *queue)
{
	const uint64_t mac = atomic_load_explicit(&port->mac, memory_order_relaxed);
	const struct udp_port *self = port->priv;
	struct udp_rx *rx = queue->rx;
	const unsigned int i = rx->next++;
	struct train *train = &rx->train;
	struct route route = {
		.dst = rx->listener.addr,
		.vlan_tci = rx->listener.vlan_id,
		.src_port = ntohs(rx->parts[i].name.v4.sin_port),
	};

	train->next = rx->buffers[i];
	train->left = train->segment_len = rx->messages[i].msg_len;
	train->started = false;
	ip_from_socket(&rx->parts[i].name.any, &route.src);
	read_control(&rx->messages[i].msg_hdr, &route, &train->segment_len);
	reset_message(rx, i);
	memcpy(route.dst_mac, &mac, MAC_LEN);
	underlay_init(&train->underlay, &route);
	train->peer = find_peer(rx, &route.src);

	/* The engine has given its own members their copy of a multicast that we sent. */
	if (ip_is_multicast(&route.dst) && gids_find(self->gids, &route.src) >= 0) {
		train->left = 0;
	} else if (train->segment_len > DATAGRAM_MAX) {
		queue->drops[PORT_RX_TOO_LONG]++;
		train->left = 0;
	}
}

static void note_bad_icrc(struct udp_queue *queue, struct peer *peer)
{
	if (peer->passed)
		return;
	peer->failures += peer->failures < NAT_AFTER;
	if (peer->failures == NAT_AFTER) {
		queue->drops[PORT_RX_NAT]++;
		udp_warn(queue, &(struct udp_warning){UDP_WARNING_NAT, peer->addr, 0});
	}
}

/* Returns true if its ICRC is good. Otherwise the engine finds the same, and counts it. */
static bool make_frame(struct udp_queue *queue, struct rte_mbuf *frame, uint32_t len)
{
	struct train *train = &queue->rx->train;
	const struct underlay *underlay = &train->underlay;
	struct ip_id_history *ids = &train->peer->ids;
	const uint16_t guess = ip_id_guess(ids, !train->started);
	uint8_t *bytes = rte_pktmbuf_mtod(frame, uint8_t *);
	uint16_t id = guess;
	uint32_t delta;

	frame->pkt_len = frame->data_len = (uint16_t)(underlay->len + len);
	if (unlikely(!packet_rebuild(bytes, underlay, guess, train->next, len, &delta)))
		return false;
	if (unlikely(underlay->ipv6 ? delta != 0
				    : !ip_id_recover(ids, delta, IPV4_LEN + UDP_LEN + len, &id))) {
		note_bad_icrc(queue, train->peer);
		return false;
	}
	if (id != guess)
		underlay_update(bytes, underlay, (uint16_t)(UDP_LEN + len), id);
	train->peer->passed = true;
	return true;
}

static uint16_t cut_train(const struct port *port, struct udp_queue *queue,
			  struct rte_mbuf **frames, uint16_t room)
{
	const uint64_t good = RTE_MBUF_F_RX_IP_CKSUM_GOOD | port->abilities.icrc_good_flag;
	struct train *train = &queue->rx->train;
	const uint32_t segments = (train->left - 1) / train->segment_len + 1;
	const uint16_t count = (uint16_t)RTE_MIN(segments, (uint32_t)room);

	if (unlikely(rte_pktmbuf_alloc_bulk(port->pool, frames, count) != 0)) {
		queue->drops[PORT_RX_NO_MBUF] += segments;
		train->left = 0;
		return 0;
	}
	for (uint16_t i = 0; i < count; i++) {
		const uint32_t len = RTE_MIN(train->left, train->segment_len);

		if (likely(make_frame(queue, frames[i], len)))
			frames[i]->ol_flags = good;
		train->next += len;
		train->left -= len;
		train->started = true;
	}
	return count;
}

/* The kernel is asked only when there is nothing to return, so a lone packet waits for no other. */
uint16_t udp_receive(struct port *port, unsigned int index, struct rte_mbuf **frames, uint16_t room)
{
	struct udp_queue *queue = &((struct udp_port *)port->priv)->queues[index];
	const struct udp_rx *rx = queue->rx;
	uint16_t count = 0;

	while (count < room) {
		if (rx->train.left)
			count += cut_train(port, queue, frames + count, room - count);
		else if (rx->next < rx->count)
			start_train(port, queue);
		else if (count || !read_messages(queue))
			break;
	}
	return count;
}
