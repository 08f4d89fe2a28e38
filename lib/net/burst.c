/* SPDX-License-Identifier: BSD-3-Clause */
/* What workers call. */
#include <netinet/in.h>
#include <sys/eventfd.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>
#include <rte_udp.h>

#include "net/host_if.h"
#include "port/ethdev/external.h"
#include "port/firewall/firewall.h"
#include "wire/layout.h"

#define IPV4_PROTOCOL_AT 9
#define IPV4_FRAGMENT_AT 6
#define IPV6_NEXT_HEADER_AT 6
#define UDP_DESTINATION_AT 2

static uint16_t be16_at(const uint8_t *bytes)
{
	return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

/* Returns the length of the Ethernet header with any tag. */
static unsigned int link_header(const uint8_t *frame, uint16_t *ether_type)
{
	const bool tagged = be16_at(&frame[ETHERNET_LEN - 2]) == RTE_ETHER_TYPE_VLAN;
	const unsigned int len = ETHERNET_LEN + (tagged ? VLAN_TAG_LEN : 0);

	*ether_type = be16_at(&frame[len - 2]);
	return len;
}

/* May read past a short frame, but not past its buffer. */
static bool is_roce(const struct rte_mbuf *frame)
{
	const uint8_t *start = rte_pktmbuf_mtod(frame, const uint8_t *);
	uint16_t type;
	const uint8_t *ip = start + link_header(start, &type);
	const uint8_t *udp;

	if (type == RTE_ETHER_TYPE_IPV4 && ip[IPV4_PROTOCOL_AT] == IPPROTO_UDP &&
	    !(be16_at(&ip[IPV4_FRAGMENT_AT]) & RTE_IPV4_HDR_OFFSET_MASK))
		udp = ip + (size_t)(ip[0] & RTE_IPV4_HDR_IHL_MASK) * RTE_IPV4_IHL_MULTIPLIER;
	else if (type == RTE_ETHER_TYPE_IPV6 && ip[IPV6_NEXT_HEADER_AT] == IPPROTO_UDP)
		udp = ip + IPV6_LEN;
	else
		return false;
	return udp + UDP_LEN <= start + frame->data_len &&
	       be16_at(&udp[UDP_DESTINATION_AT]) == ROCE_UDP_PORT;
}

/* The kernel finds neighbours for us, so it needs these even where an application gets the rest. */
static bool is_discovery(const struct rte_mbuf *frame)
{
	const uint8_t *start = rte_pktmbuf_mtod(frame, const uint8_t *);
	uint16_t type;
	const uint8_t *ip = start + link_header(start, &type);

	return type == RTE_ETHER_TYPE_ARP ||
	       (type == RTE_ETHER_TYPE_IPV6 && ip[IPV6_NEXT_HEADER_AT] == IPPROTO_ICMPV6);
}

/* A port with derived addresses answers to any MAC, since its peer can only guess. */
static bool is_for_us(const struct port *port, const struct rte_mbuf *frame)
{
	const struct rte_ether_hdr *header = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
	const uint64_t mac = atomic_load_explicit(&port->mac, memory_order_relaxed);

	if (mac_as_number(header->src_addr.addr_bytes) == mac)
		return false;
	return !port->ifindex || mac_as_number(header->dst_addr.addr_bytes) == mac ||
	       rte_is_multicast_ether_addr(&header->dst_addr);
}

/* Keeps the engine's frames at the front, and returns their number. */
static uint16_t sift(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		     uint16_t count)
{
	bool for_host = false;
	uint16_t kept = 0;

	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		const bool whole = frame->nb_segs == 1;
		const bool ours = whole && is_for_us(port, frame);

		if (ours && is_roce(frame)) {
			frames[kept++] = frame;
		} else if (port->kind == &external_kind &&
			   !(ours && port->host_if && is_discovery(frame))) {
			external_set_aside(port, queue, frame);
		} else if (ours && port->host_if) {
			host_if_deliver(port->host_if, frame);
			for_host = true;
		} else {
			if (!whole)
				port->queues[queue].rx_too_long++;
			rte_pktmbuf_free(frame);
		}
	}
	if (for_host)
		host_if_flush(port->host_if);
	return kept;
}

static uint16_t receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			uint16_t room)
{
	uint16_t arrived, count;

	if (!port->receives_all && !port->firewall)
		return port->kind->receive(port, queue, frames, room);
	if (port->host_if && queue == HOST_IF_QUEUE)
		host_if_transmit(port);
	/* Returning none would let the worker sleep on what waits behind a burst of others' frames.
	 */
	do {
		count = arrived = port->kind->receive(port, queue, frames, room);
		if (port->receives_all)
			count = sift(port, queue, frames, count);
		if (port->firewall)
			count = firewall_admit(port->firewall, queue, frames, count, room);
	} while (count == 0 && arrived == room && room > 0 && !port->lacks_rx_interrupt);
	return count;
}

uint16_t port_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		      uint16_t room)
{
	uint16_t count = receive(port, queue, frames, room);
	struct port_wrapper *each;

	SLIST_FOREACH(each, &port->queues[queue].wrappers, next)
		if (each->ops->receive)
			count = each->ops->receive(each, frames, count, room);
	return count;
}

uint16_t port_loop_back(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			uint16_t count, uint16_t room)
{
	struct port_wrapper *each;

	SLIST_FOREACH(each, &port->queues[queue].wrappers, next)
		if (each->ops->loop_back)
			count = each->ops->loop_back(each, frames, count, room);
	return count;
}

static void ask_for_checksum(struct rte_mbuf *frame)
{
	uint16_t type;
	const unsigned int len = link_header(rte_pktmbuf_mtod(frame, const uint8_t *), &type);
	struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, struct rte_ipv4_hdr *, len);

	if (type != RTE_ETHER_TYPE_IPV4)
		return;
	ip->hdr_checksum = 0;
	frame->l2_len = len;
	frame->l3_len = rte_ipv4_hdr_len(ip);
	frame->ol_flags |= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
}

uint16_t port_driver_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			      uint16_t count)
{
	if (unlikely(!atomic_load_explicit(&port->link_up, memory_order_acquire))) {
		rte_pktmbuf_free_bulk(frames, count);
		port->queues[queue].tx_link_down += count;
		return count;
	}
	if (port->abilities.fills_checksum)
		for (uint16_t i = 0; i < count; i++)
			ask_for_checksum(frames[i]);
	return port->kind->transmit(port, queue, frames, count);
}

static uint16_t transmit_from(struct port_wrapper *first, struct port *port, unsigned int queue,
			      struct rte_mbuf **frames, uint16_t count)
{
	for (struct port_wrapper *each = first; each; each = SLIST_NEXT(each, next))
		if (each->ops->transmit)
			return each->ops->transmit(each, frames, count);
	return port_driver_transmit(port, queue, frames, count);
}

uint16_t port_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		       uint16_t count)
{
	return transmit_from(SLIST_FIRST(&port->queues[queue].wrappers), port, queue, frames,
			     count);
}

uint16_t port_wrapper_transmit(struct port_wrapper *wrapper, struct rte_mbuf **frames,
			       uint16_t count)
{
	return transmit_from(SLIST_NEXT(wrapper, next), wrapper->port, wrapper->queue, frames,
			     count);
}

void port_wrap(struct port_wrapper *wrapper)
{
	struct port_wrapper **place = &SLIST_FIRST(&wrapper->port->queues[wrapper->queue].wrappers);

	while (*place && (*place)->ops->stage <= wrapper->ops->stage)
		place = &SLIST_NEXT(*place, next);
	SLIST_NEXT(wrapper, next) = *place;
	*place = wrapper;
}

void port_unwrap(struct port_wrapper *wrapper)
{
	SLIST_REMOVE(&wrapper->port->queues[wrapper->queue].wrappers, wrapper, port_wrapper, next);
}

uint64_t port_deadline(const struct port *port, unsigned int queue)
{
	const struct port_wrapper *each;
	uint64_t deadline = UINT64_MAX;

	SLIST_FOREACH(each, &port->queues[queue].wrappers, next)
		if (each->ops->deadline)
			deadline = RTE_MIN(deadline, each->ops->deadline(each));
	return deadline;
}

bool port_is_blocked(const struct port *port, unsigned int queue)
{
	const struct port_wrapper *each;

	SLIST_FOREACH(each, &port->queues[queue].wrappers, next)
		if (each->ops->is_blocked && each->ops->is_blocked(each))
			return true;
	return false;
}

int port_wake_fd(const struct port *port, unsigned int queue)
{
	return port->queues[queue].wake_fd;
}

void port_wake(struct port *port, unsigned int queue)
{
	eventfd_write(port->queues[queue].wake_fd, 1);
}

bool port_prepare_sleep(struct port *port, unsigned int queue)
{
	if (port->kind->set_asleep)
		port->kind->set_asleep(port, queue, true);
	return !port->lacks_rx_interrupt &&
	       !(port->firewall && firewall_holds_frames(port->firewall, queue));
}

void port_resume(struct port *port, unsigned int queue)
{
	if (port->kind->set_asleep)
		port->kind->set_asleep(port, queue, false);
}
