/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/datagram/peers.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "rsocket/core/wait.h"

/* Anyone can make an entry by sending to us. A peer that is forgotten only starts again by UDP. */
#define PEERS_MAX 4096
#define RESOLVE_MS 2000
#define HOP_LIMIT 64

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(union address));
}

int peers_open(struct peers *peers)
{
	*peers = (struct peers){.channel = rdma_create_event_channel(),
				.by_age = TAILQ_HEAD_INITIALIZER(peers->by_age)};
	return peers->channel ? 0 : -errno;
}

/* A send that is still queued has its own copy of the handle. */
static void free_peer(void *arg)
{
	struct peer *peer = arg;

	if (peer->ah)
		ibv_destroy_ah(peer->ah);
	free(peer);
}

void peers_close(struct peers *peers, struct rsocket *sock)
{
	tdestroy(peers->tree, free_peer);
	while (!LIST_EMPTY(&sock->endpoints))
		ud_close(ud_qp_of(LIST_FIRST(&sock->endpoints)));
	if (peers->channel)
		rdma_destroy_event_channel(peers->channel);
}

static void forget_oldest(struct peers *peers)
{
	struct peer *peer = TAILQ_FIRST(&peers->by_age);

	TAILQ_REMOVE(&peers->by_age, peer, link);
	tdelete(peer, &peers->tree, compare);
	free_peer(peer);
	peers->count--;
}

static struct ud_qp *qp_on(const struct rsocket *sock, const struct ibv_context *device)
{
	struct endpoint *endpoint;

	LIST_FOREACH(endpoint, &sock->endpoints, link) {
		if (endpoint->id->verbs == device)
			break;
	}
	return ud_qp_of(endpoint);
}

/* The device and the GIDs are known as soon as the resolution has begun. */
static int find_route(struct peer *peer, struct rsocket *sock, struct rdma_cm_id *id)
{
	union address own = sock->local;

	own.v4.sin_port = 0;
	if (rdma_resolve_addr(id, address_is_wildcard(&own) ? NULL : &own.any, &peer->address.any,
			      RESOLVE_MS) < 0)
		return -errno;
	if (!id->verbs)
		return -ENODEV;
	address_import(&peer->source, rdma_get_local_addr(id), sizeof(union address));
	peer->source.v4.sin_port = sock->local.v4.sin_port;
	peer->sgid = id->route.addr.addr.ibaddr.sgid;
	peer->dgid = id->route.addr.addr.ibaddr.dgid;
	peer->qp = qp_on(sock, id->verbs);
	if (peer->qp)
		return 0;
	/* Whoever sleeps on the socket has yet to arm the new QP. */
	socket_wake(sock);
	return ud_open(sock, id, &peer->qp);
}

static int add(struct peers *peers, struct rsocket *sock, struct peer *peer)
{
	struct rdma_cm_id *id;

	if (rdma_create_id(peers->channel, &id, NULL, RDMA_PS_UDP) < 0)
		return -errno;

	const int error = find_route(peer, sock, id);

	if (!id->qp)
		rdma_destroy_id(id);
	if (error)
		return error;
	if (!tsearch(peer, &peers->tree, compare))
		return -ENOMEM;
	if (++peers->count > PEERS_MAX)
		forget_oldest(peers);
	return 0;
}

int peers_get(struct peers *peers, struct rsocket *sock, const union address *address,
	      struct peer **found)
{
	struct peer **node = tfind(address, &peers->tree, compare);
	struct peer *peer = node ? *node : calloc(1, sizeof(*peer));

	if (!peer)
		return -ENOMEM;
	if (node) {
		TAILQ_REMOVE(&peers->by_age, peer, link);
	} else {
		peer->address = *address;

		const int error = add(peers, sock, peer);

		if (error) {
			free(peer);
			return error;
		}
	}
	TAILQ_INSERT_TAIL(&peers->by_age, peer, link);
	*found = peer;
	return 0;
}

void peer_learn_qpn(struct peer *peer, uint32_t qpn)
{
	if (peer->ah && qpn != peer->qpn) {
		ibv_destroy_ah(peer->ah);
		peer->ah = NULL;
	}
	peer->qpn = qpn;
}

struct ibv_ah *peer_handle(struct peer *peer, uint8_t traffic_class)
{
	const struct endpoint *endpoint = &peer->qp->endpoint;
	struct ibv_ah_attr attr = {
		.grh = {.dgid = peer->dgid, .hop_limit = HOP_LIMIT, .traffic_class = traffic_class},
		.is_global = 1,
		.port_num = endpoint->id->port_num,
	};
	union ibv_gid gid;

	for (; !peer->ah &&
	       ibv_query_gid(endpoint->id->verbs, attr.port_num, attr.grh.sgid_index, &gid) == 0;
	     attr.grh.sgid_index++) {
		if (memcmp(gid.raw, peer->sgid.raw, sizeof(gid.raw)) == 0)
			peer->ah = ibv_create_ah(endpoint->pd, &attr);
	}
	if (!peer->ah)
		peer->qpn = 0;
	return peer->ah;
}
