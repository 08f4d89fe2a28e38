/* SPDX-License-Identifier: BSD-3-Clause */
/* One queue of an af_packet port: a packet socket and its two rings. */
#pragma once

#include "net/driver.h"
#include "port/af_packet/train.h"

struct packet_socket {
	alignas(RTE_CACHE_LINE_SIZE) int fd;
	uint8_t *ring;
	unsigned int rx_head, tx_head;
	bool qdisc_is_empty; /* It was seen to hold no frame of ours, and none has been sent since.
			      */
	bool qdisc_has_filled;
	struct train train; /* what is left of the frame at `rx_head` */
	uint8_t *long_frame;
	_Atomic uint64_t *drops; /* the queue's, by enum port_drop */
};

/* Returns 0 or a negative errno. Close it whatever the result. */
int packet_socket_open(struct packet_socket *self, unsigned int ifindex, _Atomic uint64_t *drops);
void packet_socket_close(struct packet_socket *self);

uint16_t packet_socket_receive(struct packet_socket *self, struct rte_mempool *pool,
			       struct rte_mbuf **frames, uint16_t room);
uint16_t packet_socket_transmit(struct packet_socket *self, struct rte_mbuf **frames,
				uint16_t count);

/* The frames that the kernel has dropped since the last call. */
unsigned int packet_socket_take_missed(const struct packet_socket *self);
