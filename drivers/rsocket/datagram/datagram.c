/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/datagram/datagram.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "rsocket/core/wait.h"
#include "rsocket/datagram/peers.h"
#include "rsocket/datagram/protocol.h"

#define UDP_BURST 64

/* After such a pause a datagram goes by UDP, which finds the new QP of a peer that has restarted.
 */
#define REFRESH_NS (1000 * NS_PER_MS)

struct received {
	STAILQ_ENTRY(received) link;
	union address from;
	size_t len;
	uint8_t bytes[];
};

struct datagram {
	int udp;
	struct peers peers;
	STAILQ_HEAD(, received) queue;
	size_t queued; /* bytes, with the entries themselves */
	bool read_shut, write_shut;
	struct {
		struct udp_header header; /* the payload follows where it ends */
		uint8_t rest[UINT16_MAX];
	} packet;
};

int datagram_udp_socket(const struct rsocket *sock)
{
	return sock->datagram->udp;
}

static int datagram_open(struct rsocket *sock)
{
	struct datagram *dgram = sock->datagram = calloc(1, sizeof(*dgram));

	if (!dgram)
		return -ENOMEM;
	STAILQ_INIT(&dgram->queue);
	/* The flags also keep librspreload from making an rsocket of it. */
	dgram->udp = socket(sock->family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (dgram->udp < 0 || epoll_ctl(sock->fd, EPOLL_CTL_ADD, dgram->udp,
					&(struct epoll_event){.events = EPOLLIN}) < 0)
		return -errno;
	return peers_open(&dgram->peers);
}

static void drop_first(struct datagram *dgram)
{
	struct received *first = STAILQ_FIRST(&dgram->queue);

	STAILQ_REMOVE_HEAD(&dgram->queue, link);
	dgram->queued -= sizeof(*first) + first->len;
	free(first);
}

static void datagram_close(struct rsocket *sock)
{
	struct datagram *dgram = sock->datagram;

	if (!dgram)
		return;
	while (!STAILQ_EMPTY(&dgram->queue))
		drop_first(dgram);
	peers_close(&dgram->peers, sock);
	if (dgram->udp >= 0)
		close(dgram->udp);
	free(dgram);
}

/* Binds or connects the kernel's socket. Either may choose its address. */
static int name_udp(struct rsocket *sock, const union address *address, bool connecting)
{
	const int udp = sock->datagram->udp;
	union address name;
	socklen_t len = sizeof(name);

	address_export(address, sock->family, &name.any, &len);
	if ((connecting ? connect(udp, &name.any, len) : bind(udp, &name.any, len)) < 0 ||
	    getsockname(udp, &name.any, &len) < 0)
		return -errno;
	return address_import(&sock->local, &name.any, len);
}

static int datagram_bind(struct rsocket *sock, const union address *address)
{
	return name_udp(sock, address, false);
}

static int find_peer(struct rsocket *sock, const union address *address, struct peer **peer)
{
	const int error = sock->local.v4.sin_port ? 0 : datagram_bind(sock, &sock->local);

	return error ? error : peers_get(&sock->datagram->peers, sock, address, peer);
}

static int datagram_connect(struct rsocket *sock, const union address *address)
{
	struct peer *peer;
	int error = find_peer(sock, address, &peer);

	if (!error)
		error = name_udp(sock, address, true);
	if (!error)
		sock->peer = *address;
	return error;
}

static int datagram_shutdown(struct rsocket *sock, bool reading, bool writing)
{
	sock->datagram->read_shut |= reading;
	sock->datagram->write_shut |= writing;
	return sock->peer.any.sa_family ? 0 : -ENOTCONN;
}

static bool is_full(const struct rsocket *sock)
{
	return sock->datagram->queued >= (size_t)sock->options.receive_buffer;
}

static void deliver(struct rsocket *sock, const union address *from, const void *bytes, size_t len)
{
	struct datagram *dgram = sock->datagram;

	if (is_full(sock) || (sock->family == AF_INET && from->any.sa_family != AF_INET) ||
	    (sock->peer.any.sa_family && memcmp(&from->v6, &sock->peer.v6, sizeof(from->v6)) != 0))
		return;

	struct received *received = malloc(sizeof(*received) + len);

	if (!received)
		return;
	*received = (struct received){.from = *from, .len = len};
	memcpy(received->bytes, bytes, len);
	STAILQ_INSERT_TAIL(&dgram->queue, received, link);
	dgram->queued += sizeof(*received) + len;
	socket_wake(sock);
}

static uint8_t ip_version_of(const union address *address)
{
	return address->any.sa_family == AF_INET ? 4 : 6;
}

/* Sends the transfer's bytes, or with none the answer to a peer's. */
static ssize_t send_udp(struct rsocket *sock, const struct peer *peer, struct transfer *transfer)
{
	struct datagram *dgram = sock->datagram;
	struct udp_header *header = &dgram->packet.header;
	const uint8_t version = ip_version_of(&peer->address);
	const size_t len = transfer ? transfer->left : 0;
	union address to;
	socklen_t to_len = sizeof(to);

	if (len > sizeof(dgram->packet.rest))
		return -EMSGSIZE;
	*header = (struct udp_header){
		.tag = UDP_TAG,
		.ip_version = version,
		.kind = transfer ? UDP_DATA : UDP_ANSWER,
		.length = HEADER_LENGTH(struct udp_header, version),
		.qpn = htonl(peer->qp->endpoint.id->qp->qp_num),
	};
	if (version == 4)
		header->v4 = peer->source.v4.sin_addr;
	else
		header->v6 = peer->source.v6.sin6_addr;
	if (transfer)
		transfer_gather(transfer, (uint8_t *)&dgram->packet + header->length, len);
	address_export(&peer->address, sock->family, &to.any, &to_len);
	/* With no room in the kernel it is lost, as it might be anywhere on its way. */
	if (sendto(dgram->udp, &dgram->packet, header->length + len, 0, &to.any, to_len) < 0 &&
	    errno != EAGAIN)
		return -errno;
	return (ssize_t)len;
}

static void take_udp(struct rsocket *sock, const union address *from, size_t len)
{
	const struct udp_header header = sock->datagram->packet.header;
	const uint8_t version = ip_version_of(from);
	struct peer *peer;

	if (len < HEADER_LENGTH(struct udp_header, version) || header.tag != UDP_TAG ||
	    header.ip_version != version ||
	    header.length != HEADER_LENGTH(struct udp_header, version))
		return;
	if (header.kind == UDP_DATA)
		deliver(sock, from, (uint8_t *)&sock->datagram->packet + header.length,
			len - header.length);
	if (find_peer(sock, from, &peer))
		return;
	peer_learn_qpn(peer, ntohl(header.qpn) & QPN_MASK);
	peer->used_at = wait_now();
	if (header.kind == UDP_DATA)
		send_udp(sock, peer, NULL);
}

static void receive_udp(struct rsocket *sock)
{
	struct datagram *dgram = sock->datagram;

	for (int i = 0; i < UDP_BURST && !is_full(sock); i++) {
		union address named, from;
		socklen_t named_len = sizeof(named);
		const ssize_t len = recvfrom(dgram->udp, &dgram->packet, sizeof(dgram->packet), 0,
					     &named.any, &named_len);

		if (len < 0) {
			if (errno != EAGAIN) {
				sock->error = errno;
				socket_wake(sock);
			}
			return;
		}
		if (address_import(&from, &named.any, named_len) == 0)
			take_udp(sock, &from, (size_t)len);
	}
}

/* What came by UDP is the older. */
static void datagram_progress(struct rsocket *sock)
{
	struct endpoint *endpoint;

	receive_udp(sock);
	LIST_FOREACH(endpoint, &sock->endpoints, link)
		ud_poll(ud_qp_of(endpoint), sock, deliver);
}

static short datagram_events(const struct rsocket *sock)
{
	const struct datagram *dgram = sock->datagram;
	int events = POLLOUT | (dgram->queued || dgram->read_shut ? POLLIN : 0);
	struct endpoint *endpoint;

	LIST_FOREACH(endpoint, &sock->endpoints, link) {
		const struct ud_qp *qp = ud_qp_of(endpoint);

		if (qp->failed)
			return POLLIN | POLLOUT | POLLERR;
		if (qp->outstanding == qp->send_depth)
			events &= ~POLLOUT;
	}
	return (short)events;
}

static ssize_t datagram_send(struct rsocket *sock, struct transfer *transfer)
{
	const union address *to =
		transfer->address.any.sa_family ? &transfer->address : &sock->peer;
	const uint64_t now = wait_now();
	struct peer *peer;

	if (sock->error || sock->datagram->write_shut)
		return sock->error ? -sock->error : -EPIPE;

	const int error = to->any.sa_family ? find_peer(sock, to, &peer) : -EDESTADDRREQ;

	if (error || peer->qp->failed)
		return error ? error : -ENODEV;

	const bool fresh = now - peer->used_at < REFRESH_NS;

	peer->used_at = now;
	if (peer->qpn && fresh && ud_fits(peer->qp, &peer->source, transfer->left) &&
	    peer_handle(peer, sock->options.traffic_class))
		return ud_send(peer->qp, &peer->source, peer->ah, peer->qpn, transfer);

	const ssize_t len = send_udp(sock, peer, transfer);

	/* A program that never receives must get the answer too. */
	receive_udp(sock);
	return len;
}

static ssize_t datagram_receive(struct rsocket *sock, struct transfer *transfer)
{
	struct datagram *dgram = sock->datagram;
	const struct received *first = STAILQ_FIRST(&dgram->queue);

	if (!first) {
		if (sock->error || dgram->read_shut)
			return -sock->error;
		return datagram_events(sock) & POLLERR ? -ENODEV : -EAGAIN;
	}

	const size_t len = MIN(first->len, transfer->left);
	const size_t reported = transfer->flags & MSG_TRUNC ? first->len : len;

	transfer_scatter(transfer, first->bytes, len);
	transfer->address = first->from;
	transfer->truncated = len < first->len;
	if (!(transfer->flags & MSG_PEEK))
		drop_first(dgram);
	return (ssize_t)reported;
}

static bool datagram_is_sending(const struct rsocket *sock)
{
	struct endpoint *endpoint;

	LIST_FOREACH(endpoint, &sock->endpoints, link) {
		if (ud_qp_of(endpoint)->outstanding)
			return true;
	}
	return false;
}

const struct socket_ops datagram_ops = {
	.type = SOCK_DGRAM,
	.open = datagram_open,
	.bind = datagram_bind,
	.connect = datagram_connect,
	.shutdown = datagram_shutdown,
	.send = datagram_send,
	.receive = datagram_receive,
	.progress = datagram_progress,
	.events = datagram_events,
	.is_sending = datagram_is_sending,
	.close = datagram_close,
};
