/* SPDX-License-Identifier: BSD-3-Clause */
#include "datapath/gsi.h"

#include <errno.h>
#include <event2/event.h>
#include <rte_ring.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "control/device.h"
#include "transport/frame.h"

/* Datagrams are copied, so that a flood of them can't hold the port's receive buffers. */
#define GSI_SLOTS 4096
/* Then the control thread's other work has its turn. */
#define GSI_BURST 64

struct gsi {
	struct rte_ring *arrivals;
	int wake_fd;
	struct event *readable;
	gsi_handler *handler;
	void *arg;
	uint32_t next_psn;
};

size_t gsi_memory(void)
{
	return (size_t)rte_ring_get_memsize_elem(sizeof(struct gsi_datagram), GSI_SLOTS);
}

static void take_arrivals(evutil_socket_t fd, short what __rte_unused, void *arg)
{
	struct device *device = arg;
	const struct gsi *gsi = device->gsi;
	struct gsi_datagram datagram;
	eventfd_t count;

	eventfd_read(fd, &count);
	for (unsigned int i = 0; i < GSI_BURST; i++) {
		if (rte_ring_sc_dequeue_elem(gsi->arrivals, &datagram, sizeof(datagram)) != 0)
			return;
		if (gsi->handler)
			gsi->handler(gsi->arg, device, &datagram);
	}
	eventfd_write(fd, 1);
}

int gsi_open(struct device *device)
{
	struct gsi *gsi = calloc(1, sizeof(*gsi));
	char name[RTE_RING_NAMESIZE];

	if (!gsi)
		return -ENOMEM;
	device->gsi = gsi;
	snprintf(name, sizeof(name), "uroce_gsi_%u", device->index);
	gsi->arrivals = rte_ring_create_elem(name, sizeof(struct gsi_datagram), GSI_SLOTS,
					     SOCKET_ID_ANY, RING_F_SC_DEQ);
	gsi->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (!gsi->arrivals || gsi->wake_fd < 0)
		return -ENOMEM;
	gsi->readable = event_new(device->engine->events, gsi->wake_fd, EV_READ | EV_PERSIST,
				  take_arrivals, device);
	return gsi->readable && event_add(gsi->readable, NULL) == 0 ? 0 : -ENOMEM;
}

void gsi_close(struct device *device)
{
	struct gsi *gsi = device->gsi;

	if (!gsi)
		return;
	if (gsi->readable)
		event_free(gsi->readable);
	if (gsi->wake_fd >= 0)
		close(gsi->wake_fd);
	rte_ring_free(gsi->arrivals);
	free(gsi);
}

void gsi_set_handler(struct device *device, gsi_handler *handler, void *arg)
{
	device->gsi->handler = handler;
	device->gsi->arg = arg;
}

int gsi_send(struct device *device, const struct abi_address *address,
	     const uint8_t mad[GSI_MAD_LEN])
{
	const struct headers headers = gsi_headers(device->gsi->next_psn++);
	struct rte_mbuf *frame;
	struct path path;

	if (!path_init(&path, &device->link, address, GSI_QPN, GSI_QPN))
		return -EADDRNOTAVAIL;
	frame = frame_build(&device->engine->pools, &path, &headers, mad, GSI_MAD_LEN);
	return frame && port_queue_inject(device->queues[0], frame, path.local) ? 0 : -ENOBUFS;
}

static void forward(struct port_queue *pq, const struct rte_mbuf *frame,
		    const struct packet *packet, uint8_t gid_index)
{
	const struct gsi *gsi = pq->device->gsi;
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
		transport_count(&pq->transport, COUNTER_rx_queue_full);
}

void gsi_receive(struct port_queue *pq, const struct rte_mbuf *frame, const struct packet *packet,
		 uint8_t gid_index)
{
	if (packet->headers.opcode != GSI_OPCODE)
		transport_count(&pq->transport, COUNTER_rx_wrong_service);
	else if (packet->headers.qkey != GSI_QKEY)
		transport_count(&pq->transport, COUNTER_rx_bad_qkey);
	else if (packet->payload_len != GSI_MAD_LEN)
		transport_count(&pq->transport, COUNTER_rx_bad_length);
	else
		forward(pq, frame, packet, gid_index);
}
