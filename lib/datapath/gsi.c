/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/gsi.h"

#include <errno.h>
#include <event2/event.h>
#include <rte_ring.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Datagrams are copied, so that a flood of them can't hold the port's receive buffers. */
#define GSI_SLOTS 4096
/* The most that the control thread handles before it turns to other work. */
#define GSI_BURST 64

struct gsi {
	struct rte_ring *arrivals;
	int wake_fd;
	struct event *readable;
	gsi_handler *handler;
	void *arg;
};

size_t gsi_memory(void)
{
	return (size_t)rte_ring_get_memsize_elem(sizeof(struct gsi_datagram), GSI_SLOTS);
}

static void take_arrivals(evutil_socket_t fd, short what __rte_unused, void *arg)
{
	const struct gsi *gsi = arg;
	struct gsi_datagram datagram;
	eventfd_t count;

	eventfd_read(fd, &count);
	for (unsigned int i = 0; i < GSI_BURST; i++) {
		if (rte_ring_sc_dequeue_elem(gsi->arrivals, &datagram, sizeof(datagram)) != 0)
			return;
		if (gsi->handler)
			gsi->handler(gsi->arg, &datagram);
	}
	eventfd_write(fd, 1);
}

int gsi_open(struct event_base *events, unsigned int device_index, struct gsi **opened)
{
	struct gsi *gsi = calloc(1, sizeof(*gsi));
	char name[RTE_RING_NAMESIZE];

	if (!gsi)
		return -ENOMEM;
	*opened = gsi;
	snprintf(name, sizeof(name), "uroce_gsi_%u", device_index);
	gsi->arrivals = rte_ring_create_elem(name, sizeof(struct gsi_datagram), GSI_SLOTS,
					     SOCKET_ID_ANY, RING_F_SC_DEQ);
	gsi->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (!gsi->arrivals || gsi->wake_fd < 0)
		return -ENOMEM;
	gsi->readable = event_new(events, gsi->wake_fd, EV_READ | EV_PERSIST, take_arrivals, gsi);
	return gsi->readable && event_add(gsi->readable, NULL) == 0 ? 0 : -ENOMEM;
}

void gsi_close(struct gsi *gsi)
{
	if (!gsi)
		return;
	if (gsi->readable)
		event_free(gsi->readable);
	if (gsi->wake_fd >= 0)
		close(gsi->wake_fd);
	rte_ring_free(gsi->arrivals);
	free(gsi);
}

void gsi_set_handler(struct gsi *gsi, gsi_handler *handler, void *arg)
{
	gsi->handler = handler;
	gsi->arg = arg;
}

static void forward(const struct gsi *gsi, struct transport *transport,
		    const struct rte_mbuf *frame, const struct packet *packet, uint8_t gid_index)
{
	struct gsi_datagram datagram = {
		.src = packet->src,
		.gid_index = gid_index,
		.traffic_class = packet->traffic_class,
		.sl = (uint8_t)(packet->vlan_tci >> VLAN_PRIORITY_SHIFT),
	};

	memcpy(datagram.src_mac, rte_pktmbuf_mtod_offset(frame, uint8_t *, MAC_LEN), MAC_LEN);
	memcpy(datagram.mad, packet->payload, GSI_MAD_LEN);
	if (rte_ring_enqueue_elem(gsi->arrivals, &datagram, sizeof(datagram)) == 0)
		eventfd_write(gsi->wake_fd, 1);
	else
		transport_count(transport, COUNTER_rx_queue_full);
}

void gsi_receive(const struct gsi *gsi, struct transport *transport, const struct rte_mbuf *frame,
		 const struct packet *packet, uint8_t gid_index)
{
	if (packet->headers.opcode != GSI_OPCODE)
		transport_count(transport, COUNTER_rx_wrong_service);
	else if (packet->headers.qkey != GSI_QKEY)
		transport_count(transport, COUNTER_rx_bad_qkey);
	else if (packet->payload_len != GSI_MAD_LEN)
		transport_count(transport, COUNTER_rx_bad_length);
	else
		forward(gsi, transport, frame, packet, gid_index);
}
