/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Receive interrupts. A reset replaces the device's descriptors, and a worker watches just one for
 * good. So each queue has an epoll set, with the device's descriptor and an eventfd in it.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "dpdk/pci.h"
#include "net/socket.h"
#include "port/ethdev/ethdev.h"

static bool watch(const struct port_queue_state *queue, int fd)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};

	return epoll_ctl(queue->wake_fd, EPOLL_CTL_ADD, fd, &event) == 0 || errno == EEXIST;
}

int ethdev_interrupts_open(struct port *port)
{
	for (unsigned int i = 0; i < port->abilities.queues; i++) {
		struct port_queue_state *queue = &port->queues[i];

		queue->wake_fd = epoll_create1(EPOLL_CLOEXEC);
		queue->kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (!watch(queue, queue->kick_fd))
			return -errno;
	}
	return 0;
}

void ethdev_interrupts_close(struct port *port)
{
	for (unsigned int i = 0; i < port->abilities.queues && port->queues[i].kick_fd >= 0; i++) {
		close_fd(&port->queues[i].wake_fd);
		close_fd(&port->queues[i].kick_fd);
	}
}

/* With fewer vectors a queue would share the link's, whose signals EAL's own thread takes away. */
bool ethdev_interrupts_connect(struct port *port)
{
	const struct ethdev *self = port->priv;

	if (pci_count_vectors(self->name) <= port->abilities.queues)
		return false;
	for (unsigned int i = 0; i < port->abilities.queues; i++) {
		const uint16_t queue = (uint16_t)i;

		if (!watch(&port->queues[i], rte_eth_dev_rx_intr_ctl_q_get_fd(self->id, queue)) ||
		    rte_eth_dev_rx_intr_enable(self->id, queue) != 0)
			return false;
		(void)rte_eth_dev_rx_intr_disable(self->id, queue);
	}
	return true;
}
