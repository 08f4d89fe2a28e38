/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/congestion/peer.h"

/* A quantum is a part of the window, so that some is in flight while the rest is acknowledged. */
#define QUANTA 3
#define QUANTUM_PACKETS_MAX 64U
#define QUANTUM_PACKETS_LOCAL 32U
#define QUANTUM_PACED_MAX (68U << 10)
/* A QP that wakes late may catch up by this much. */
#define PACING_SLACK_NS 250000

static struct peer_path *find_or_add(struct transport *transport, const struct path *path)
{
	struct peer_bucket *bucket = &transport->peers[ip_hash(&path->dst) % PEER_BUCKETS];
	struct peer_path *peer;

	LIST_FOREACH(peer, bucket, link) {
		if (ip_equal(&peer->address, &path->dst))
			return peer;
	}
	peer = slab_alloc(&transport->peer_slab);
	*peer = (struct peer_path){
		.transport = transport,
		.address = path->dst,
		.has_window = !path->local && transport->congestion.initial_window,
	};
	TAILQ_INIT(&peer->waiting);
	cwnd_init(&peer->cwnd, RTE_MAX(transport->congestion.initial_window, CWND_MIN),
		  transport->now);
	LIST_INSERT_HEAD(bucket, peer, link);
	return peer;
}

void peer_join(struct peer_share *share, struct transport *transport, const struct path *path,
	       uint32_t mtu)
{
	peer_leave(share);
	share->peer = find_or_add(transport, path);
	share->mtu = (uint16_t)mtu;
	share->peer->qp_count++;
}

void peer_leave(struct peer_share *share)
{
	struct peer_path *peer = share->peer;

	if (!peer)
		return;
	share->stalled = true;
	peer_yield(share);
	peer_set_delayed_ack(share, false);
	*share = (struct peer_share){.in_flight = share->in_flight};
	if (--peer->qp_count == 0) {
		LIST_REMOVE(peer, link);
		slab_free(&peer->transport->peer_slab, peer);
	}
}

static uint32_t quantum(const struct peer_share *share)
{
	const struct peer_path *peer = share->peer;
	const uint32_t packet = packet_charge(share->mtu);
	uint32_t most = QUANTUM_PACKETS_MAX * packet;

	if (!peer->has_window)
		return QUANTUM_PACKETS_LOCAL * packet;
	/* While the peer is silent, one packet from each QP finds out which are alive. */
	if (unlikely(peer->silent))
		return packet;
	if (unlikely(peer->paced_until))
		most = RTE_MIN(most, QUANTUM_PACED_MAX);
	return RTE_MIN(peer->cwnd.size / QUANTA, most);
}

static int64_t room(const struct peer_path *peer)
{
	if (!peer->has_window)
		return CWND_MAX;
	return (int64_t)(peer->silent ? CWND_MIN : peer->cwnd.size) - (int64_t)peer->held;
}

static void recount(struct peer_share *share)
{
	const uint32_t held = share->stalled ? 0 : share->in_flight + share->grant;

	share->peer->held += (int64_t)held - share->held;
	share->held = held;
}

/* Rounds to the nearest whole quantum, so that packets leave in batches whatever the ACKs free. */
static bool try_grant(struct peer_share *share)
{
	const uint32_t bytes = quantum(share);

	if (room(share->peer) < bytes / 2)
		return false;
	share->grant = bytes;
	recount(share);
	return true;
}

static void stop_waiting(struct peer_share *share)
{
	if (share->waiting)
		TAILQ_REMOVE(&share->peer->waiting, share, link);
	share->waiting = false;
}

static void pace(struct peer_share *share, uint64_t now)
{
	struct peer_path *peer = share->peer;
	const uint64_t ns = cwnd_pacing_ns(&peer->cwnd, share->sent);
	const uint64_t earliest = now - RTE_MIN(now, PACING_SLACK_NS);

	peer->paced_until = ns && peer->has_window ? RTE_MAX(peer->paced_until, earliest) + ns : 0;
	share->paced_until = peer->paced_until;
}

void peer_update(struct peer_share *share)
{
	struct peer_path *peer = share->peer;

	if (share->sent) {
		pace(share, peer->transport->now);
		peer->cwnd.sent += share->sent;
		share->sent = 0;
	}
	recount(share);
	while (!TAILQ_EMPTY(&peer->waiting)) {
		struct peer_share *first = TAILQ_FIRST(&peer->waiting);

		peer->cwnd.limited = true;
		if (!try_grant(first))
			break;
		stop_waiting(first);
		peer->transport->on_ready(first);
	}
}

void peer_yield(struct peer_share *share)
{
	stop_waiting(share);
	share->grant = 0;
	share->wake_at = 0;
	peer_update(share);
}

void peer_stall(struct peer_share *share, uint64_t silence_ns)
{
	struct peer_path *peer = share->peer;

	peer->silent |= peer->transport->now - peer->progress_at >= silence_ns;
	share->stalled = true;
	peer_yield(share);
}

void peer_lose(struct peer_share *share, uint32_t bytes, bool overflow, uint64_t sent_at)
{
	struct peer_path *peer = share->peer;

	if (peer->has_window &&
	    cwnd_lose(&peer->cwnd, bytes, overflow, sent_at, peer->transport->now))
		transport_count(peer->transport, COUNTER_window_cuts);
}

static bool renew_grant(struct peer_share *share)
{
	struct peer_path *peer = share->peer;

	if (share->waiting || share->stalled)
		return false;
	peer_yield(share);
	if (unlikely(share->paced_until > peer->transport->now)) {
		share->wake_at = share->paced_until;
		return false;
	}
	if (TAILQ_EMPTY(&peer->waiting) && try_grant(share))
		return true;
	TAILQ_INSERT_TAIL(&peer->waiting, share, link);
	share->waiting = true;
	peer->cwnd.limited = true;
	transport_count(peer->transport, COUNTER_window_waits);
	return false;
}

/* A grant is stretched or given up to end with a message, which saves an ACK and a burst. */
uint32_t peer_allowance(struct peer_share *share, uint32_t packets, uint32_t len, bool at_boundary)
{
	const int64_t wanted = len + (int64_t)packets * PACKET_OVERHEAD;
	int64_t half;

	if (share->grant >= wanted)
		return packets;
	half = quantum(share) / 2;
	if ((!share->grant || (at_boundary && share->grant < RTE_MIN(wanted / 2, half))) &&
	    !renew_grant(share))
		return 0;
	if (wanted > share->grant + half)
		return (share->grant - 1) / packet_charge(share->mtu) + 1;
	share->grant = RTE_MAX(share->grant, (uint32_t)wanted);
	return packets;
}

uint32_t peer_read_allowance(struct peer_share *share, uint32_t packets, uint32_t len,
			     uint32_t max_requests, bool lossy)
{
	struct peer_path *peer = share->peer;
	const uint32_t granted = peer_allowance(share, packets, len, true);
	uint32_t bytes;

	if (!granted || granted == packets)
		return granted;
	if (!peer->has_window)
		return packets;
	/*
	 * So few requests can fill the window only if each is larger than a quantum. And each costs
	 * both ends a burst, since its first and last responses are longer than the rest.
	 */
	if (!lossy && !peer->paced_until)
		max_requests = RTE_MIN(max_requests, (uint32_t)QUANTA);
	bytes = peer->cwnd.size / max_requests;
	if (bytes <= share->grant || !TAILQ_EMPTY(&peer->waiting))
		return granted;
	peer->cwnd.limited = true;
	bytes = (uint32_t)RTE_MIN(bytes, share->grant + RTE_MAX(room(peer), 0));
	return RTE_MIN(RTE_MAX(bytes / packet_charge(share->mtu), granted), packets);
}

/* On a long path, the last of many responses is late even with no queue, so time an early one. */
uint32_t peer_timed_response(const struct peer_share *share, uint32_t count)
{
	const uint32_t granted = share->grant / packet_charge(share->mtu);

	return share->peer->paced_until ? RTE_MIN(granted, count - 1) : count - 1;
}
