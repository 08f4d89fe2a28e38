/* SPDX-License-Identifier: BSD-3-Clause */
/* QP 1, which carries management datagrams between the workers and the control thread. */
#pragma once

#include "transport/core/context.h"

#define GSI_MAD_LEN 256

struct event_base;
struct gsi;

struct gsi_datagram {
	struct ip_addr src;
	uint8_t src_mac[MAC_LEN];
	uint8_t gid_index; /* of the address that it was sent to */
	uint8_t traffic_class;
	uint8_t sl; /* the priority in its VLAN tag */
	uint8_t reserved[3];
	uint8_t mad[GSI_MAD_LEN];
};

typedef void gsi_handler(void *arg, const struct gsi_datagram *datagram);

size_t gsi_memory(void);

/* Returns 0 or -ENOMEM. gsi_close() is due either way. */
int gsi_open(struct event_base *events, unsigned int device_index, struct gsi **gsi);
void gsi_close(struct gsi *gsi);

/* The handler is called on the control thread. With none, datagrams are dropped. */
void gsi_set_handler(struct gsi *gsi, gsi_handler *handler, void *arg);

/* From a worker: a verified packet for QP 1. */
void gsi_receive(const struct gsi *gsi, struct transport *transport, const struct rte_mbuf *frame,
		 const struct packet *packet, uint8_t gid_index);
