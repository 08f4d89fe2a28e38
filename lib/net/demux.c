/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/demux.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include <rte_ether.h>

#include "net/driver.h"
#include "net/host_if.h"

/* This may read past a short frame, but not past its buffer. */
static bool is_roce(const struct rte_mbuf *frame)
{
	const uint8_t *start = rte_pktmbuf_mtod(frame, const uint8_t *);
	uint16_t type;
	const uint8_t *ip = start + frame_l2_len(frame, &type);
	const uint8_t *udp;

	if (type == ETHERTYPE_IP && ip[offsetof(struct ip, ip_p)] == IPPROTO_UDP &&
	    !(get_be16(&ip[offsetof(struct ip, ip_off)]) & IP_OFFMASK))
		udp = ip + (ip[0] & 0xf) * sizeof(uint32_t);
	else if (type == ETHERTYPE_IPV6 && ip[offsetof(struct ip6_hdr, ip6_nxt)] == IPPROTO_UDP)
		udp = ip + IPV6_LEN;
	else
		return false;
	return udp + UDP_LEN <= start + frame->data_len &&
	       get_be16(&udp[offsetof(struct udphdr, dest)]) == ROCE_UDP_PORT;
}

/* The kernel finds neighbours for us, so it needs these even where an application gets the rest. */
static bool is_discovery(const struct rte_mbuf *frame)
{
	uint16_t type;
	const uint8_t *ip = rte_pktmbuf_mtod_offset(frame, uint8_t *, frame_l2_len(frame, &type));

	return type == ETHERTYPE_ARP ||
	       (type == ETHERTYPE_IPV6 && ip[offsetof(struct ip6_hdr, ip6_nxt)] == IPPROTO_ICMPV6);
}

/* A port with static addresses accepts any MAC, since its peer can only guess. */
static bool is_for_us(const struct port *port, const struct rte_mbuf *frame)
{
	const struct rte_ether_hdr *header = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
	const uint64_t mac = atomic_load_explicit(&port->mac, memory_order_relaxed);

	if (mac_as_number(header->src_addr.addr_bytes) == mac)
		return false;
	return !port->ifindex || mac_as_number(header->dst_addr.addr_bytes) == mac ||
	       rte_is_multicast_ether_addr(&header->dst_addr);
}

/* A device may scatter a frame over buffers that could each have held it all, as gve does. */
static bool make_whole(const struct port *port, struct rte_mbuf **frame)
{
	struct rte_mbuf *copy;

	if (likely(rte_pktmbuf_linearize(*frame) == 0))
		return true;
	copy = port->pool ? rte_pktmbuf_copy(*frame, port->pool, 0, UINT32_MAX) : NULL;
	if (!copy || copy->nb_segs > 1) {
		rte_pktmbuf_free(copy);
		return false;
	}
	rte_pktmbuf_free(*frame);
	*frame = copy;
	return true;
}

static uint16_t demux_receive(struct port_wrapper *wrapper, struct rte_mbuf **frames,
			      uint16_t count, uint16_t room __rte_unused)
{
	struct port *port = wrapper->port;
	bool for_host = false;
	uint16_t roce = 0;

	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		const bool ours = is_for_us(port, frame);
		const bool is_engines = ours && is_roce(frame);
		const bool is_hosts =
			ours && port->host_if && (!port->ops->keep_other || is_discovery(frame));

		if ((is_engines || is_hosts) && !make_whole(port, &frame)) {
			port->queues[wrapper->queue].drops[PORT_RX_TOO_LONG]++;
			rte_pktmbuf_free(frame);
		} else if (is_engines) {
			frames[roce++] = frame;
		} else if (is_hosts) {
			host_if_deliver(port, frame);
			for_host = true;
		} else if (port->ops->keep_other) {
			port->ops->keep_other(port, wrapper->queue, frame);
		} else {
			rte_pktmbuf_free(frame);
		}
	}
	if (for_host)
		host_if_flush(port);
	if (port->host_if && wrapper->queue == HOST_IF_QUEUE)
		host_if_transmit(port);
	return roce;
}

const struct port_wrapper_ops demux_ops = {.stage = PORT_STAGE_DEMUX, .receive = demux_receive};
