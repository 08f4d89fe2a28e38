/* SPDX-License-Identifier: BSD-3-Clause */
/* All that a worker does with an ethdev. */
#include <rte_ip.h>

#include "port/ethdev/ethdev.h"

#define FILLER_BURST 64
#define FILLER_LEN (RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN)

uint16_t ethdev_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			uint16_t room)
{
	const struct ethdev *self = port->priv;

	if (unlikely(!ethdev_is_running(self)))
		return 0;
	return rte_eth_rx_burst(self->id, (uint16_t)queue, frames, room);
}

static void offload_checksum(struct rte_mbuf *frame)
{
	uint16_t type;
	const unsigned int len = frame_l2_len(frame, &type);
	struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, struct rte_ipv4_hdr *, len);

	if (type != RTE_ETHER_TYPE_IPV4)
		return;
	ip->hdr_checksum = 0;
	frame->l2_len = len;
	frame->l3_len = rte_ipv4_hdr_len(ip);
	frame->ol_flags |= RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM;
}

/* The link is down before the device stops running, so nothing comes here afterwards. */
uint16_t ethdev_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			 uint16_t count)
{
	const uint16_t id = ((const struct ethdev *)port->priv)->id;
	uint16_t prepared, sent;

	for (uint16_t i = 0; port->abilities.fills_checksum && i < count; i++)
		offload_checksum(frames[i]);
	prepared = rte_eth_tx_prepare(id, (uint16_t)queue, frames, count);
	sent = rte_eth_tx_burst(id, (uint16_t)queue, frames, prepared);
	/* The driver has refused the next frame, and always will. */
	if (unlikely(prepared < count) && sent == prepared) {
		rte_pktmbuf_free(frames[sent++]);
		port->queues[queue].drops[PORT_TX_ERRORS]++;
	}
	return sent;
}

void ethdev_set_asleep(struct port *port, unsigned int queue, bool asleep)
{
	const struct ethdev *self = port->priv;

	if (!ethdev_is_running(self) || port->lacks_rx_interrupt)
		return;
	if (asleep)
		(void)rte_eth_dev_rx_intr_enable(self->id, (uint16_t)queue);
	else
		(void)rte_eth_dev_rx_intr_disable(self->id, (uint16_t)queue);
}

/*
 * Most drivers free an mbuf only when they need its descriptor again, and few can be asked to. So
 * this sends fillers: loopback frames for our own MAC, which go no further than the switch.
 */
void ethdev_drain(struct port *port, unsigned int queue)
{
	const uint64_t mac = atomic_load_explicit(&port->mac, memory_order_relaxed);
	const struct ethdev *self = port->priv;
	struct rte_mbuf *fillers[FILLER_BURST], *filler;
	struct rte_ether_hdr *header;
	uint16_t sent;

	filler = ethdev_is_running(self) ? rte_pktmbuf_alloc(port->pool) : NULL;
	if (!filler)
		return;
	filler->pkt_len = filler->data_len = FILLER_LEN;
	header = memset(rte_pktmbuf_mtod(filler, void *), 0, FILLER_LEN);
	memcpy(&header->dst_addr, &mac, MAC_LEN);
	memcpy(&header->src_addr, &mac, MAC_LEN);
	header->ether_type = RTE_BE16(ETHERTYPE_LOOPBACK);
	rte_mbuf_refcnt_set(filler, FILLER_BURST);
	for (unsigned int i = 0; i < FILLER_BURST; i++)
		fillers[i] = filler;
	sent = ethdev_transmit(port, queue, fillers, FILLER_BURST);
	rte_pktmbuf_free_bulk(fillers + sent, FILLER_BURST - sent);
	(void)rte_eth_tx_done_cleanup(self->id, (uint16_t)queue, 0);
}
