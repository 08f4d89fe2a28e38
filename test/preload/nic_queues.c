/* SPDX-License-Identifier: BSD-3-Clause */
/* The test NIC's receive and transmit paths. */
#include <stdalign.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "nic.h"

#define FRAME_MAX 16384
#define SCATTER_LEN 2048
#define FREE_BATCH 32
#define RECEIVE_BUFFER (8 << 20)
#define PREPARED RTE_PTYPE_L4_NONFRAG /* which is what ena's notes */

static bool has_prefix(const uint8_t *address, const struct nic_rule *rule)
{
	for (unsigned int i = 0; i < rule->bits; i++)
		if ((address[i / 8] ^ rule->dst[i / 8]) & 0x80 >> i % 8)
			return false;
	return true;
}

static bool suits_a_rule(const uint8_t *frame)
{
	const uint8_t *ip = frame + RTE_ETHER_HDR_LEN;
	const bool ipv6 = ip[0] >> 4 == 6;
	const uint8_t *udp = ip + (ipv6 ? 40 : 20);
	bool suits = false;

	if (ip[ipv6 ? 6 : 9] != IPPROTO_UDP || (udp[2] << 8 | udp[3]) != 4791)
		return false;
	pthread_mutex_lock(&nic.lock);
	for (unsigned int i = 0; i < nic.rule_count; i++)
		suits |= nic.rules[i].ipv6 == ipv6 &&
			 has_prefix(ip + (ipv6 ? 24 : 16), &nic.rules[i]);
	pthread_mutex_unlock(&nic.lock);
	return suits;
}

static bool accepts(const uint8_t *frame, size_t len)
{
	const struct rte_ether_addr *dst = (const void *)frame;

	return len <= (size_t)nic.mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN &&
	       (rte_is_multicast_ether_addr(dst) || rte_is_same_ether_addr(dst, &nic.mac)) &&
	       (!nic.isolated || suits_a_rule(frame));
}

static struct rte_mbuf *scatter(struct rte_mempool *pool, const uint8_t *bytes, size_t len)
{
	struct rte_mbuf *frame = NULL;

	nic.scattered += len > SCATTER_LEN;
	for (size_t at = 0; at < len; at += SCATTER_LEN) {
		const uint16_t part_len = (uint16_t)RTE_MIN(len - at, (size_t)SCATTER_LEN);
		struct rte_mbuf *part = rte_pktmbuf_alloc(pool);

		if (!part) {
			rte_pktmbuf_free(frame);
			return NULL;
		}
		part->pkt_len = part->data_len = part_len;
		memcpy(rte_pktmbuf_mtod(part, void *), bytes + at, part_len);
		if (frame)
			rte_pktmbuf_chain(frame, part);
		else
			frame = part;
	}
	return frame;
}

static uint16_t receive(void *arg, struct rte_mbuf **frames, uint16_t room)
{
	const struct nic_queue *queue = arg;
	alignas(uint16_t) uint8_t bytes[FRAME_MAX];
	uint16_t count = 0;

	INSIST(nic.started);
	while (count < RTE_ALIGN_FLOOR(room, 4) && !nic.dead) {
		struct sockaddr_ll from = {0};
		const ssize_t len = recvfrom(queue->socket, bytes, sizeof(bytes), 0,
					     (struct sockaddr *)&from, &(socklen_t){sizeof(from)});

		if (len < 0)
			break;
		if (from.sll_pkttype != PACKET_OUTGOING && accepts(bytes, (size_t)len) &&
		    (frames[count] = scatter(queue->pool, bytes, (size_t)len)))
			count++;
	}
	return count;
}

static uint16_t prepare(void *queue __rte_unused, struct rte_mbuf **frames, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++)
		frames[i]->packet_type = PREPARED;
	return count;
}

static bool lies_in(const struct rte_mbuf *part, struct nic_range range)
{
	return rte_pktmbuf_iova(part) >= range.start &&
	       rte_pktmbuf_iova(part) + part->data_len <= range.end;
}

static bool can_read(const struct rte_mbuf *part)
{
	const struct rte_memseg_list *list =
		rte_mem_virt2memseg_list((void *)(uintptr_t)rte_pktmbuf_iova(part));

	for (unsigned int i = 0; i < NIC_RANGES; i++)
		if (lies_in(part, nic.ranges[i]))
			return true;
	return list && !list->external;
}

bool nic_holds(struct nic_range range)
{
	for (const struct nic_queue *queue = nic.queues; queue < &nic.queues[NIC_QUEUES]; queue++)
		for (unsigned int i = queue->head; i != queue->tail; i++)
			for (const struct rte_mbuf *part = queue->sent[i % NIC_RING]; part;
			     part = part->next)
				if (lies_in(part, range))
					return true;
	return false;
}

static void gather(const struct rte_mbuf *frame, uint8_t *bytes)
{
	const uint64_t offloads = nic.conf.txmode.offloads;
	struct rte_ipv4_hdr *ip = (void *)(bytes + frame->l2_len);

	INSIST(frame->packet_type == PREPARED);
	INSIST(frame->pkt_len <= (uint32_t)nic.mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN);
	INSIST(frame->nb_segs == 1 || (offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS));
	nic.chains += frame->nb_segs > 1;
	for (const struct rte_mbuf *part = frame; part; part = part->next) {
		INSIST(can_read(part));
		bytes = mempcpy(bytes, (void *)(uintptr_t)rte_pktmbuf_iova(part), part->data_len);
	}
	if (frame->ol_flags & RTE_MBUF_F_TX_IP_CKSUM) {
		INSIST(offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM);
		ip->hdr_checksum = rte_ipv4_cksum(ip);
	}
}

static void free_sent(struct nic_queue *queue, unsigned int count)
{
	while (count--)
		rte_pktmbuf_free(queue->sent[queue->head++ % NIC_RING]);
}

static uint16_t transmit(void *arg, struct rte_mbuf **frames, uint16_t count)
{
	struct nic_queue *queue = arg;
	/* The IP header is aligned. */
	alignas(uint32_t) uint8_t buffer[2 + FRAME_MAX];
	uint16_t sent = 0;

	INSIST(nic.started);
	for (; sent < count && !nic.dead && !nic.hung; sent++) {
		pthread_mutex_lock(&nic.lock);
		if (queue->tail - queue->head == NIC_RING)
			free_sent(queue, FREE_BATCH);
		gather(frames[sent], &buffer[2]);
		queue->sent[queue->tail++ % NIC_RING] = frames[sent];
		pthread_mutex_unlock(&nic.lock);
		(void)send(queue->socket, &buffer[2], frames[sent]->pkt_len, 0);
	}
	return sent;
}

/* The kernel's hash of addresses and ports stands in for RSS. */
static void open_queue(struct nic_queue *queue)
{
	const struct sockaddr_ll address = {AF_PACKET, htons(ETH_P_ALL),
					    .sll_ifindex = (int)nic.ifindex};
	const int fanout = PACKET_FANOUT_HASH << 16;
	const int fd = queue->socket = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0);

	(void)setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){RECEIVE_BUFFER}, sizeof(int));
	INSIST(bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0);
	INSIST(setsockopt(fd, SOL_PACKET, PACKET_FANOUT, &fanout, sizeof(fanout)) == 0);
	queue->interrupt = epoll_create1(0);
	INSIST(epoll_ctl(queue->interrupt, EPOLL_CTL_ADD, fd, &(struct epoll_event){0}) == 0);
}

void nic_start_queues(void)
{
	static void *queues[NIC_QUEUES], *no_callbacks[NIC_QUEUES];
	struct rte_eth_fp_ops *ops = &rte_eth_fp_ops[0];

	for (unsigned int i = 0; i < nic.queue_count; i++) {
		open_queue(&nic.queues[i]);
		queues[i] = &nic.queues[i];
	}
	ops->rx_pkt_burst = receive;
	ops->tx_pkt_prepare = prepare;
	ops->tx_pkt_burst = transmit;
	ops->rxq.data = ops->txq.data = queues;
	ops->rxq.clbk = ops->txq.clbk = (void *)no_callbacks;
}

void nic_stop_queues(void)
{
	for (struct nic_queue *queue = nic.queues; queue < &nic.queues[nic.queue_count]; queue++) {
		free_sent(queue, queue->tail - queue->head);
		close(queue->socket);
		close(queue->interrupt);
	}
}

static int set_interrupt(uint16_t index, uint32_t events)
{
	const struct nic_queue *queue = &nic.queues[index];

	INSIST(nic.started && nic.conf.intr_conf.rxq);
	return epoll_ctl(queue->interrupt, EPOLL_CTL_MOD, queue->socket,
			 &(struct epoll_event){.events = events});
}

int rte_eth_dev_rx_intr_enable(uint16_t port __rte_unused, uint16_t queue)
{
	return set_interrupt(queue, EPOLLIN);
}

int rte_eth_dev_rx_intr_disable(uint16_t port __rte_unused, uint16_t queue)
{
	return set_interrupt(queue, 0);
}

int rte_eth_dev_rx_intr_ctl_q_get_fd(uint16_t port __rte_unused, uint16_t queue)
{
	return nic.queues[queue].interrupt;
}

int rte_eth_tx_done_cleanup(uint16_t port __rte_unused, uint16_t queue __rte_unused,
			    uint32_t count __rte_unused)
{
	return -ENOTSUP;
}
