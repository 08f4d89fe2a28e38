/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control thread reads what the kernel lets in, and forgets flows that have stopped. A worker
 * that sees an unknown flow reads too, since its datagram has usually arrived by then. If not, the
 * frame waits: the port sees it slightly before the firewall does.
 */
#include "port/firewall/firewall.h"

#include <errno.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "net/driver.h"
#include "net/gids.h"
#include "net/socket.h"
#include "port/firewall/sockets.h"
#include "wire/packet.h"

/* Ages are in ticks, and so stand still while the process is stopped. */
#define TICK_US 250000
#define SAMPLED_TICKS 2
#define ADMITTED_TICKS 4
#define HELD_TICKS 2
/* A flow with so many datagrams in one tick is sampled, until the samples stop. */
#define BUSY_DATAGRAMS 64

#define ADMISSIONS_MAX 65536U
#define HELD_MAX 256U
#define LOCAL_FLOWS_MAX 256U

struct admission {
	struct flow flow; /* first, as the key of the tree */
	TAILQ_ENTRY(admission) by_age;
	uint32_t seen_at;
	uint32_t datagrams; /* in that tick */
	bool sampled;
};

struct firewall_queue {
	alignas(RTE_CACHE_LINE_SIZE) struct port_wrapper wrapper;
	struct firewall *firewall;
	/* The flow that was last admitted, which needs no lock until the next tick. */
	struct flow last;
	uint32_t last_at;
	/* No held frame is of a flow that had been admitted by this generation. */
	uint32_t generation;
	unsigned int held_count;
	struct held_frame {
		struct rte_mbuf *frame;
		uint32_t since;
	} held[HELD_MAX];
};

struct firewall {
	struct firewall_queue queues[PORT_QUEUES_MAX];
	_Atomic uint32_t now;	     /* in ticks, from 1 */
	_Atomic uint32_t generation; /* counts new admissions */

	alignas(RTE_CACHE_LINE_SIZE) pthread_mutex_t lock;
	struct firewall_sockets sockets;
	void *tree;
	TAILQ_HEAD(, admission) by_age; /* oldest first */
	unsigned int admission_count;

	/* Only the control thread uses these. */
	struct port *port;
	struct flow local_flows[LOCAL_FLOWS_MAX];
	size_t local_count;
};

static int compare_flows(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct flow));
}

static struct admission *find(const struct firewall *firewall, const struct flow *flow)
{
	struct admission *const *node = tfind(flow, &firewall->tree, compare_flows);

	return node ? *node : NULL;
}

static void set_sampled(struct firewall *firewall, struct admission *admission, bool on)
{
	if (admission->sampled != on)
		admission->sampled =
			firewall_sockets_sample(&firewall->sockets, &admission->flow, on);
}

static void forget(struct firewall *firewall, struct admission *admission)
{
	set_sampled(firewall, admission, false);
	tdelete(admission, &firewall->tree, compare_flows);
	TAILQ_REMOVE(&firewall->by_age, admission, by_age);
	firewall->admission_count--;
	free(admission);
}

static struct admission *add(struct firewall *firewall, const struct flow *flow)
{
	struct admission *admission = malloc(sizeof(*admission));

	if (admission)
		*admission = (struct admission){.flow = *flow};
	if (!admission || !tsearch(admission, &firewall->tree, compare_flows)) {
		free(admission);
		return NULL;
	}
	if (++firewall->admission_count > ADMISSIONS_MAX)
		forget(firewall, TAILQ_FIRST(&firewall->by_age));
	firewall->generation++;
	return admission;
}

static void on_datagram(void *arg, const struct flow *flow)
{
	struct firewall *firewall = arg;
	struct admission *admission = find(firewall, flow);

	if (admission)
		TAILQ_REMOVE(&firewall->by_age, admission, by_age);
	else if (!(admission = add(firewall, flow)))
		return;
	TAILQ_INSERT_TAIL(&firewall->by_age, admission, by_age);
	if (admission->seen_at != firewall->now)
		admission->datagrams = 0;
	admission->seen_at = firewall->now;
	if (++admission->datagrams == BUSY_DATAGRAMS)
		set_sampled(firewall, admission, true);
}

static void on_readable(void *arg)
{
	struct firewall *firewall = arg;

	pthread_mutex_lock(&firewall->lock);
	firewall_sockets_read(&firewall->sockets, on_datagram, firewall);
	pthread_mutex_unlock(&firewall->lock);
}

static void age_admissions(struct firewall *firewall)
{
	const uint32_t now = ++firewall->now;
	struct admission *each = TAILQ_FIRST(&firewall->by_age), *next;

	for (; each && now - each->seen_at >= SAMPLED_TICKS; each = next) {
		next = TAILQ_NEXT(each, by_age);
		set_sampled(firewall, each, false);
		if (now - each->seen_at >= ADMITTED_TICKS)
			forget(firewall, each);
	}
}

static void update_sockets(struct firewall *firewall)
{
	pthread_mutex_lock(&firewall->lock);
	firewall_sockets_read(&firewall->sockets, on_datagram, firewall);
	firewall_sockets_update(&firewall->sockets, firewall->port->state.gids);
	pthread_mutex_unlock(&firewall->lock);
}

int firewall_update_gids(struct firewall *firewall, struct error *error)
{
	update_sockets(firewall);
	/* Two engines would both answer each packet. GID 0 may be no address of the host's. */
	for (unsigned int i = 1; i < PORT_GIDS; i++)
		if (firewall_sockets_have_conflict(&firewall->sockets, i))
			return udp_error_in_use(&firewall->port->state.gids[i].addr, error);
	return 0;
}

static void on_tick(void *arg)
{
	struct firewall *firewall = arg;

	update_sockets(firewall);
	pthread_mutex_lock(&firewall->lock);
	age_admissions(firewall);
	pthread_mutex_unlock(&firewall->lock);
	for (size_t i = firewall->local_count; i-- > 0;)
		if (!firewall_sockets_probe(&firewall->local_flows[i]))
			firewall->local_flows[i] = firewall->local_flows[--firewall->local_count];
}

/*
 * IPv4 discards whatever arrives from one of the host's own addresses. So between two ports of one
 * host, the sender also shows the flow to the firewall as the host would send it: by loopback.
 */
void firewall_announce(struct firewall *firewall, const struct ip_addr *src,
		       const struct ip_addr *dst)
{
	const struct flow flow = {.src = *src, .dst = *dst};

	if (firewall->local_count < LOCAL_FLOWS_MAX && firewall_sockets_probe(&flow))
		lsearch(&flow, firewall->local_flows, &firewall->local_count, sizeof(flow),
			compare_flows);
}

/* This may read past a short frame, but not past its buffer. */
static struct flow flow_of(const struct rte_mbuf *frame)
{
	uint16_t type;
	const unsigned int l2_len = frame_l2_len(frame, &type);
	const uint8_t *ip = rte_pktmbuf_mtod_offset(frame, const uint8_t *, l2_len);
	struct flow flow = {
		.vlan_id = l2_len > ETHERNET_LEN ? get_be16(ip - VLAN_TAG_LEN) & VLAN_ID_MASK : 0};

	if (type == ETHERTYPE_IP) {
		flow.src = ip_from_v4(&ip[offsetof(struct iphdr, saddr)]);
		flow.dst = ip_from_v4(&ip[offsetof(struct iphdr, daddr)]);
	} else {
		flow.src = ip_from_gid(&ip[offsetof(struct ip6_hdr, ip6_src)]);
		flow.dst = ip_from_gid(&ip[offsetof(struct ip6_hdr, ip6_dst)]);
	}
	return flow;
}

static bool all_of_last_flow(const struct firewall_queue *queue, struct rte_mbuf *const *frames,
			     uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		const struct flow flow = flow_of(frames[i]);

		if (compare_flows(&flow, &queue->last) != 0)
			return false;
	}
	return true;
}

/* These never reach the firewall. The engine drops them too, and counts them by their fault. */
static bool is_undeliverable(const struct firewall *firewall, const struct rte_mbuf *frame)
{
	struct packet packet;

	switch (packet_parse(&packet, rte_pktmbuf_mtod(frame, const uint8_t *), frame->data_len,
			     false)) {
	case PARSE_NOT_ROCE:
	case PARSE_BAD_IP:
	case PARSE_BAD_IP_CHECKSUM:
	case PARSE_TRUNCATED:
		return true;
	case PARSE_OK:
		return !ip_is_multicast(&packet.dst) &&
		       gids_find(firewall->sockets.gids, &packet.dst) < 0;
	default:
		return false;
	}
}

static bool is_admitted(const struct firewall *firewall, struct firewall_queue *queue,
			const struct rte_mbuf *frame)
{
	const struct flow flow = flow_of(frame);

	if (!find(firewall, &flow))
		return false;
	queue->last = flow;
	queue->last_at = firewall->now;
	return true;
}

static void refuse_oldest(struct firewall_queue *queue, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		rte_pktmbuf_free(queue->held[i].frame);
	queue->held_count -= count;
	memmove(queue->held, &queue->held[count], queue->held_count * sizeof(queue->held[0]));
	queue->wrapper.port->queues[queue->wrapper.queue].drops[PORT_RX_FIREWALL] += count;
}

/* Under a flood the oldest frames make room, as they have had the best chance. */
static void hold(struct firewall *firewall, struct firewall_queue *queue, struct rte_mbuf *frame)
{
	if (queue->held_count == HELD_MAX)
		refuse_oldest(queue, HELD_MAX / 8);
	queue->held[queue->held_count++] = (struct held_frame){frame, firewall->now};
}

static uint16_t release_held(struct firewall *firewall, struct firewall_queue *queue,
			     struct rte_mbuf **frames, uint16_t count, uint16_t room)
{
	unsigned int left = 0;

	for (unsigned int i = 0; i < queue->held_count; i++) {
		if (count < room && is_admitted(firewall, queue, queue->held[i].frame))
			frames[count++] = queue->held[i].frame;
		else
			queue->held[left++] = queue->held[i];
	}
	queue->held_count = left;
	if (count < room)
		queue->generation = firewall->generation;
	return count;
}

static uint16_t admit_locked(struct firewall *firewall, struct firewall_queue *queue,
			     struct rte_mbuf **frames, uint16_t count, uint16_t room)
{
	uint16_t admitted = 0;

	for (uint16_t i = 0; i < count; i++) {
		if (!is_admitted(firewall, queue, frames[i])) {
			firewall_sockets_read(&firewall->sockets, on_datagram, firewall);
			break;
		}
	}
	if (queue->held_count == 0)
		queue->generation = firewall->generation;
	/* If held frames may have been admitted, the new ones queue behind them. */
	for (uint16_t i = 0; i < count; i++) {
		if ((queue->generation == firewall->generation &&
		     is_admitted(firewall, queue, frames[i])) ||
		    is_undeliverable(firewall, frames[i]))
			frames[admitted++] = frames[i];
		else
			hold(firewall, queue, frames[i]);
	}
	if (queue->generation == firewall->generation)
		return admitted;
	return release_held(firewall, queue, frames, admitted, room);
}

/* The frames of a peer that the kernel has yet to let in wait for a later call, in their order. */
static uint16_t firewall_receive(struct port_wrapper *wrapper, struct rte_mbuf **frames,
				 uint16_t count, uint16_t room)
{
	struct firewall_queue *queue = container_of(wrapper, struct firewall_queue, wrapper);
	struct firewall *firewall = queue->firewall;
	const uint32_t now = firewall->now;

	if (unlikely(queue->held_count) && queue->generation == firewall->generation) {
		unsigned int expired = 0;

		while (expired < queue->held_count &&
		       now - queue->held[expired].since >= HELD_TICKS)
			expired++;
		if (expired)
			refuse_oldest(queue, expired);
	}
	if ((queue->held_count == 0 || queue->generation == firewall->generation) &&
	    (count == 0 || (queue->last_at == now && all_of_last_flow(queue, frames, count))))
		return count;
	pthread_mutex_lock(&firewall->lock);
	count = admit_locked(firewall, queue, frames, count, room);
	pthread_mutex_unlock(&firewall->lock);
	return count;
}

static bool firewall_is_blocked(const struct port_wrapper *wrapper)
{
	return container_of(wrapper, struct firewall_queue, wrapper)->held_count > 0;
}

static const struct port_wrapper_ops firewall_ops = {
	.stage = PORT_STAGE_FILTER,
	.receive = firewall_receive,
	.is_blocked = firewall_is_blocked,
};

int firewall_open(struct port *port, struct firewall **opened, struct error *error)
{
	struct firewall *firewall = aligned_alloc(alignof(struct firewall), sizeof(*firewall));
	int result;

	if (!firewall)
		return error_set(error, ENOMEM, "out of memory");
	*firewall = (struct firewall){.now = 1, .lock = PTHREAD_MUTEX_INITIALIZER, .port = port};
	TAILQ_INIT(&firewall->by_age);
	*opened = firewall;
	for (unsigned int i = 0; i < port->abilities.queues; i++) {
		firewall->queues[i].wrapper =
			(struct port_wrapper){.ops = &firewall_ops, .port = port, .queue = i};
		firewall->queues[i].firewall = firewall;
		port_wrap(&firewall->queues[i].wrapper);
	}
	result = firewall_sockets_open(&firewall->sockets);
	if (result)
		return error_set(error, -result, "can't watch the firewall: %s", strerror(-result));
	if (!port_add_event(port, firewall->sockets.epoll, 0, on_readable, firewall) ||
	    !port_add_event(port, -1, TICK_US, on_tick, firewall))
		return error_set(error, ENOMEM, "out of memory");
	return 0;
}

void firewall_close(struct firewall *firewall)
{
	if (!firewall)
		return;
	for (unsigned int i = 0; i < PORT_QUEUES_MAX; i++)
		for (unsigned int j = 0; j < firewall->queues[i].held_count; j++)
			rte_pktmbuf_free(firewall->queues[i].held[j].frame);
	tdestroy(firewall->tree, free);
	firewall_sockets_close(&firewall->sockets);
	free(firewall);
}
