/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * From frames to trains. The kernel writes the outer headers, and two of their fields that the ICRC
 * covers differ from the frame's: the source port is the socket's, and the IPv4 ID is the packet's
 * place in its train. That holds for a socket that sets DF and is not connected. Each ICRC is
 * corrected for both.
 */
#include <errno.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <stdlib.h>

#include <linux/errqueue.h>
#include <linux/filter.h>
#include <rte_mbuf.h>

#include "base/clock.h"
#include "net/gids.h"
#include "port/udp/udp.h"
#include "wire/bytes.h"
#include "wire/icrc_field.h"
#include "wire/packet.h"

#define TRAIN_FRAMES 64 /* what every kernel with UDP_SEGMENT takes */
#define TRAIN_BYTES (UINT16_MAX - ETHERNET_LEN - VLAN_TAG_LEN - IPV6_LEN - UDP_LEN)
#define TRAINS 32
#define IOVECS 512
#define CHAIN_MAX 3

/* Peers are spread over a few sockets, so that a dead one fills the buffer of few others. */
#define SENDERS 4
#define SEND_BUFFER (1 << 20)
/* After this long, a full socket's frames are dropped so that other sockets' can pass. */
#define BLOCKED_MAX_NS 20000000

#define BIND_TRIES 64

struct sender {
	int fd; /* -1 if the kernel lacks the family */
	uint16_t udp_port;
	uint64_t blocked_since; /* or 0 */
};

struct train {
	struct route route;
	struct sender *sender;
	struct rte_mbuf **frames;
	uint16_t count;
	uint16_t header_len; /* up to the BTH */
	uint16_t segment_len;
	union socket_address name;
	alignas(struct cmsghdr) uint8_t
		control[CMSG_SPACE(sizeof(struct in6_pktinfo)) + 3 * CMSG_SPACE(sizeof(int))];
};

struct udp_tx {
	struct sender senders[2][SENDERS]; /* IPv4, IPv6 */
	bool segments;			   /* the kernel takes trains */
	struct train trains[TRAINS];
	struct mmsghdr messages[TRAINS];
	struct iovec iovecs[IOVECS];
};

/* With many daemons on a host the ports that name this queue may run out, and any will do. */
static int bind_source_port(struct sender *sender, sa_family_t family, unsigned int queue,
			    unsigned int queues)
{
	for (unsigned int i = 0; i < BIND_TRIES; i++) {
		union socket_address name = {.v6.sin6_family = family};

		sender->udp_port = udp_pick_source_port(queue, i < BIND_TRIES / 2 ? queues : 1);
		name.v6.sin6_port = htons(sender->udp_port); /* IPv4 has it in the same place */
		if (bind(sender->fd, &name.any, sizeof(name)) == 0)
			return 0;
	}
	return -1;
}

static int open_sender(struct sender *sender, bool ipv6, bool checksums, unsigned int queue,
		       unsigned int queues)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog receive_nothing = {1, &drop};
	const int family = ipv6 ? AF_INET6 : AF_INET, level = ipv6 ? IPPROTO_IPV6 : IPPROTO_IP;
	const int fd = sender->fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0)
		return errno == EAFNOSUPPORT ? 0 : -1;
	(void)setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &receive_nothing,
			 sizeof(receive_nothing));
	set_option(fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER);
	set_option(fd, level, ipv6 ? IPV6_RECVERR : IP_RECVERR, 1);
	if (ipv6) {
		set_option(fd, level, IPV6_V6ONLY, 1);
		set_option(fd, IPPROTO_IP, IP_FREEBIND, 1);
		set_option(fd, SOL_UDP, UDP_NO_CHECK6_TX, !checksums);
	} else {
		set_option(fd, SOL_SOCKET, SO_NO_CHECK, !checksums);
	}
	if (set_option(fd, level, ipv6 ? IPV6_MTU_DISCOVER : IP_MTU_DISCOVER, IP_PMTUDISC_DO) < 0)
		return -1;
	return bind_source_port(sender, (sa_family_t)family, queue, queues);
}

/* Some sandboxes accept UDP_SEGMENT and ignore it, but then can't read it back. */
static bool can_segment(int fd)
{
	int value;

	return getsockopt(fd, SOL_UDP, UDP_SEGMENT, &value, &(socklen_t){sizeof(value)}) == 0;
}

struct udp_tx *udp_tx_create(bool checksums, unsigned int queue, unsigned int queues)
{
	struct udp_tx *tx = calloc(1, sizeof(*tx));
	int failure = 0;

	if (!tx)
		return NULL;
	for (unsigned int i = 0; i < 2 * SENDERS; i++)
		if (open_sender(&tx->senders[i / SENDERS][i % SENDERS], i >= SENDERS, checksums,
				queue, queues) < 0)
			failure = errno;
	if (failure) {
		udp_tx_destroy(tx);
		errno = failure;
		return NULL;
	}
	tx->segments = checksums && can_segment(tx->senders[0][0].fd);
	return tx;
}

void udp_tx_destroy(struct udp_tx *tx)
{
	for (unsigned int i = 0; tx && i < 2 * SENDERS; i++)
		close_fd(&tx->senders[i / SENDERS][i % SENDERS].fd);
	free(tx);
}

static struct sender *sender_for(struct udp_tx *tx, const struct ip_addr *dst)
{
	return &tx->senders[!ip_is_v4(dst)][ip_hash(dst) % SENDERS];
}

/* Routes choose the interface, except for addresses that mean something only on one link. */
static unsigned int scope_of(const struct udp_port *self, const struct route *route)
{
	const struct port_gid *gids = self->gids;

	if (!ip_is_multicast(&route->dst) && !is_link_local(&route->dst) &&
	    !is_link_local(&route->src))
		return 0;
	for (unsigned int i = 0; i < PORT_GIDS; i++)
		if (gids[i].valid && gids[i].vlan_id == (route->vlan_tci & VLAN_ID_MASK))
			return gids[i].ifindex;
	return 0;
}

static void put_control(struct msghdr *message, int level, int type, const void *data, size_t len)
{
	struct cmsghdr *header =
		(void *)((uint8_t *)message->msg_control + message->msg_controllen);

	*header = (struct cmsghdr){CMSG_LEN(len), level, type};
	memcpy(CMSG_DATA(header), data, len);
	message->msg_controllen += CMSG_SPACE(len);
}

static void address_train(const struct udp_port *self, struct train *train, struct msghdr *message)
{
	const struct route *route = &train->route;
	const int traffic_class = route->traffic_class, hop_limit = route->hop_limit;
	const unsigned int ifindex = scope_of(self, route);

	message->msg_name = &train->name;
	message->msg_namelen =
		udp_socket_address(&train->name, &route->dst, ROCE_UDP_PORT, ifindex);
	message->msg_control = train->control;
	message->msg_controllen = 0;
	if (ip_is_v4(&route->dst)) {
		struct in_pktinfo info = {.ipi_ifindex = (int)ifindex};

		memcpy(&info.ipi_spec_dst, &route->src.bytes[12], sizeof(info.ipi_spec_dst));
		put_control(message, IPPROTO_IP, IP_PKTINFO, &info, sizeof(info));
		put_control(message, IPPROTO_IP, IP_TOS, &traffic_class, sizeof(int));
		put_control(message, IPPROTO_IP, IP_TTL, &hop_limit, sizeof(int));
	} else {
		struct in6_pktinfo info = {.ipi6_ifindex = ifindex};

		memcpy(&info.ipi6_addr, &route->src, sizeof(info.ipi6_addr));
		put_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &info, sizeof(info));
		put_control(message, IPPROTO_IPV6, IPV6_TCLASS, &traffic_class, sizeof(int));
		put_control(message, IPPROTO_IPV6, IPV6_HOPLIMIT, &hop_limit, sizeof(int));
	}
	if (train->count > 1)
		put_control(message, SOL_UDP, UDP_SEGMENT, &train->segment_len, sizeof(uint16_t));
}

/* Takes the frames that can go as one train: all of one size but the last, which may be shorter. */
static void form_train(struct udp_tx *tx, struct train *train, struct rte_mbuf **frames,
		       uint32_t most)
{
	const uint8_t *first = rte_pktmbuf_mtod(frames[0], const uint8_t *);
	const uint32_t len = frames[0]->pkt_len;
	uint16_t count = 1;

	train->header_len = (uint16_t)underlay_read(first, &train->route);
	train->segment_len = (uint16_t)(len - train->header_len);
	train->sender = sender_for(tx, &train->route.dst);
	most = RTE_MIN(most,
		       RTE_MIN((uint32_t)TRAIN_FRAMES, (uint32_t)TRAIN_BYTES / train->segment_len));
	while (count < most && frames[count - 1]->pkt_len == len && frames[count]->pkt_len <= len &&
	       underlay_same_route(first, rte_pktmbuf_mtod(frames[count], const uint8_t *)))
		count++;
	train->frames = frames;
	train->count = count;
}

/* Within a train, an ID's delta is the sum of those of its bits, which earlier IDs have had. */
static uint32_t id_delta(uint32_t known[TRAIN_FRAMES], uint16_t id, uint32_t after, bool full_size)
{
	const uint16_t high_bits = id & (id - 1);

	return known[id] = high_bits && full_size ? known[high_bits] ^ known[id ^ high_bits]
						  : icrc_field_delta(id, after);
}

/* Doing this twice undoes it. */
static void correct_icrcs(const struct train *train)
{
	const bool ipv4 = ip_is_v4(&train->route.dst);
	uint32_t known_after = 0, port_delta = 0, id_deltas[TRAIN_FRAMES];
	uint16_t known_port = 0;

	for (uint16_t id = 0; id < train->count; id++) {
		struct rte_mbuf *frame = train->frames[id];
		const struct rte_mbuf *last = rte_pktmbuf_lastseg(frame);
		uint8_t *icrc = rte_pktmbuf_mtod_offset(last, uint8_t *, last->data_len - ICRC_LEN);
		const uint32_t udp_at = train->header_len - UDP_LEN;
		const uint16_t udp_port =
			get_be16(rte_pktmbuf_mtod_offset(frame, uint8_t *, udp_at));
		const uint32_t after = frame->pkt_len - ICRC_LEN - udp_at - sizeof(udp_port);
		uint32_t value;

		if (udp_port != known_port || after != known_after) {
			port_delta = icrc_field_delta(udp_port ^ train->sender->udp_port, after);
			known_port = udp_port;
			known_after = after;
		}
		memcpy(&value, icrc, ICRC_LEN);
		value ^= htole32(port_delta);
		if (ipv4)
			value ^= htole32(id_delta(id_deltas, id, after + IPV4_LEN - IPV4_ID_AT,
						  frame->pkt_len == train->frames[0]->pkt_len));
		memcpy(icrc, &value, ICRC_LEN);
	}
}

static size_t list_iovecs(const struct train *train, struct iovec *iovecs)
{
	size_t count = 0;

	for (uint16_t i = 0; i < train->count; i++) {
		uint16_t skip = train->header_len;

		for (struct rte_mbuf *each = train->frames[i]; each; each = each->next, skip = 0)
			iovecs[count++] = (struct iovec){
				rte_pktmbuf_mtod_offset(each, void *, skip), each->data_len - skip};
	}
	return count;
}

/* Makes messages of the first frames, as long as they are for one socket. Returns how many. */
static unsigned int prepare(const struct udp_port *self, struct udp_tx *tx,
			    struct rte_mbuf **frames, uint32_t left, bool singly)
{
	unsigned int count = 0;
	size_t iovecs = 0;

	for (; left && count < TRAINS && iovecs + TRAIN_FRAMES * CHAIN_MAX <= IOVECS; count++) {
		struct msghdr *message = &tx->messages[count].msg_hdr;
		struct train *train = &tx->trains[count];

		form_train(tx, train, frames, singly ? 1 : left);
		if (train->sender != tx->trains[0].sender)
			break;
		address_train(self, train, message);
		correct_icrcs(train);
		message->msg_iov = &tx->iovecs[iovecs];
		message->msg_iovlen = list_iovecs(train, message->msg_iov);
		iovecs += message->msg_iovlen;
		frames += train->count;
		left -= train->count;
	}
	return count;
}

/* Returns false for an error that has no cause on the path. */
static bool count_failure(struct udp_queue *queue, int error, uint32_t frames,
			  struct udp_warning warning)
{
	if (error == EPERM || error == EACCES) {
		queue->drops[PORT_TX_FIREWALL] += frames;
		warning.cause = UDP_WARNING_FIREWALL;
	} else if (error == EMSGSIZE) {
		queue->drops[PORT_TX_TOO_BIG] += frames;
		warning.cause = UDP_WARNING_PATH_MTU;
	} else if (error == ECONNREFUSED || error == EHOSTUNREACH || error == ENETUNREACH) {
		queue->drops[PORT_TX_UNREACHABLE] += frames;
		warning.cause =
			error == ECONNREFUSED ? UDP_WARNING_PORT_CLOSED : UDP_WARNING_UNREACHABLE;
	} else {
		return false;
	}
	udp_warn(queue, &warning);
	return true;
}

/* ICMP has no error number of its own for "administratively prohibited" on IPv4. */
static int icmp_error(const struct sock_extended_err *report)
{
	const bool filtered =
		report->ee_origin == SO_EE_ORIGIN_ICMP && report->ee_type == ICMP_DEST_UNREACH &&
		(report->ee_code == ICMP_NET_ANO || report->ee_code == ICMP_HOST_ANO ||
		 report->ee_code == ICMP_PKT_FILTERED);

	return filtered ? EACCES : (int)report->ee_errno;
}

/* An ICMP error fails the socket's next send, whatever its peer. Returns true if there was one. */
static bool read_icmp_errors(struct udp_queue *queue, int fd)
{
	bool any = false;

	for (;;) {
		alignas(struct cmsghdr) uint8_t control[256];
		union socket_address name;
		struct msghdr message = {&name, sizeof(name), .msg_control = control,
					 .msg_controllen = sizeof(control)};
		struct udp_warning warning = {0};
		struct sock_extended_err report;

		if (recvmsg(fd, &message, MSG_ERRQUEUE) < 0 || !CMSG_FIRSTHDR(&message))
			return any;
		memcpy(&report, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(report));
		if (report.ee_origin == SO_EE_ORIGIN_LOCAL)
			continue;
		ip_from_socket(&name.any, &warning.peer);
		warning.mtu = report.ee_info;
		count_failure(queue, icmp_error(&report), 1, warning);
		any = true;
	}
}

static bool is_stuck(struct sender *sender)
{
	const uint64_t now = monotonic_ns();

	if (!sender->blocked_since)
		sender->blocked_since = now;
	return now - sender->blocked_since > BLOCKED_MAX_NS;
}

enum remedy {
	REMEDY_WAIT,
	REMEDY_RETRY,
	REMEDY_SEND_SINGLY,
	REMEDY_DROP,
};

static enum remedy handle_failure(struct udp_queue *queue, const struct train *train, int error)
{
	if (error == EAGAIN && !is_stuck(train->sender))
		return REMEDY_WAIT;
	if (error == EAGAIN || error == ENOBUFS) {
		queue->drops[PORT_TX_QUEUE_FULL] += train->count;
		return REMEDY_DROP;
	}
	if (read_icmp_errors(queue, train->sender->fd) || error == EINTR)
		return REMEDY_RETRY;
	/* Older kernels give EIO where the device can't checksum, and EINVAL for the path's MTU. */
	if (train->count > 1 && (error == EIO || error == EINVAL)) {
		queue->tx->segments &= error != EIO;
		return REMEDY_SEND_SINGLY;
	}
	if (!count_failure(queue, error, train->count,
			   (struct udp_warning){.peer = train->route.dst}))
		queue->drops[PORT_TX_ERRORS] += train->count;
	return REMEDY_DROP;
}

uint16_t udp_transmit(struct port *port, unsigned int index, struct rte_mbuf **frames,
		      uint16_t count)
{
	struct udp_port *self = port->priv;
	struct udp_queue *queue = &self->queues[index];
	struct udp_tx *tx = queue->tx;
	enum remedy remedy = REMEDY_RETRY;
	bool singly = !tx->segments;
	uint16_t done = 0;

	while (done < count && remedy != REMEDY_WAIT) {
		const unsigned int trains = prepare(self, tx, frames + done, count - done, singly);
		struct sender *sender = tx->trains[0].sender;
		const int sent = sendmmsg(sender->fd, tx->messages, trains, 0);
		const int error = errno;

		for (int i = 0; i < (int)trains; i++) {
			if (i < sent)
				done += tx->trains[i].count;
			else
				correct_icrcs(&tx->trains[i]);
		}
		if (likely(sent > 0)) {
			sender->blocked_since = 0;
			continue;
		}
		remedy = handle_failure(queue, &tx->trains[0], error);
		singly |= remedy == REMEDY_SEND_SINGLY;
		done += remedy == REMEDY_DROP ? tx->trains[0].count : 0;
	}
	rte_pktmbuf_free_bulk(frames, done);
	return done;
}
