/* SPDX-License-Identifier: BSD-3-Clause */
/* The way to each address that a datagram socket has sent to or heard from. */
#pragma once

#include "rsocket/datagram/ud.h"

struct peer {
	union address address;
	union address source; /* ours, as this peer sees it */
	struct ud_qp *qp;
	union ibv_gid sgid, dgid;
	struct ibv_ah *ah; /* made when first needed */
	uint32_t qpn;	   /* 0 until it has told us */
	uint64_t used_at;
	TAILQ_ENTRY(peer) link;
};

struct peers {
	struct rdma_event_channel *channel; /* for ids whose events nobody needs */
	void *tree;
	TAILQ_HEAD(, peer) by_age;
	unsigned int count;
};

int peers_open(struct peers *peers);

/* Closes the socket's QPs too. */
void peers_close(struct peers *peers, struct rsocket *sock);

/*
 * Finds or adds a peer, without waiting for the network. It lasts until the next call. -ENODEV if
 * the route to it is by no RDMA device.
 */
int peers_get(struct peers *peers, struct rsocket *sock, const union address *address,
	      struct peer **found);

/* A new QP may be on another machine, so its handle is made anew. */
void peer_learn_qpn(struct peer *peer, uint32_t qpn);

/* NULL if the next hop can't be found. The peer must then answer by UDP again. */
struct ibv_ah *peer_handle(struct peer *peer, uint8_t traffic_class);
