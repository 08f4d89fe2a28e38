/* SPDX-License-Identifier: BSD-3-Clause */
/* QP 1, which carries management datagrams between the workers and the control thread. */
#pragma once

#include "datapath/port_queue.h"

#define GSI_MAD_LEN 256

struct gsi_datagram {
	struct ip_addr src;
	uint8_t src_mac[MAC_LEN];
	uint8_t gid_index; /* of the address that it was sent to */
	uint8_t traffic_class;
	uint8_t sl; /* the priority in its VLAN tag */
	uint8_t reserved[3];
	uint8_t mad[GSI_MAD_LEN];
};

typedef void gsi_handler(void *arg, struct device *device, const struct gsi_datagram *datagram);

size_t gsi_memory(void);

/* Returns 0 or -ENOMEM. */
int gsi_open(struct device *device);
void gsi_close(struct device *device);

/* The handler is called on the control thread. With none, datagrams are dropped. */
void gsi_set_handler(struct device *device, gsi_handler *handler, void *arg);

/* From the control thread. Returns 0, -EADDRNOTAVAIL for a GID that is gone, or -ENOBUFS. */
int gsi_send(struct device *device, const struct abi_address *address,
	     const uint8_t mad[GSI_MAD_LEN]);

/* From a worker: a verified packet for QP 1. */
void gsi_receive(struct port_queue *pq, const struct rte_mbuf *frame, const struct packet *packet,
		 uint8_t gid_index);
