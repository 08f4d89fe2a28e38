/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/flow.h"

#include <search.h>
#include <stdlib.h>

#include "wire/bytes.h"

/* A request this far from the last belongs to a new connection that has the old QP number. */
#define RESTART_DISTANCE (1 << 20)
/* How far outside the requests seen an answer may lie, since captures miss frames. */
#define NEAR_DISTANCE 256
/* These bound the search for a peer that is not in the capture. */
#define CANDIDATES_MAX 1024
#define EAGER_PAIRINGS 8
#define PAIRING_INTERVAL 64

enum fit {
	FIT_NONE,
	FIT_NEAR,
	FIT_INSIDE,
	FIT_LATEST,
	/* Added to the others: Linux gives both ends the same UDP source port. */
	FIT_SAME_PORT,
};

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct flow_key));
}

void flows_init(struct flows *flows, bool wants_plot)
{
	*flows = (struct flows){.wants_plot = wants_plot};
	STAILQ_INIT(&flows->all);
	TAILQ_INIT(&flows->unpaired);
}

void flows_free(struct flows *flows)
{
	struct flow *flow;

	while ((flow = STAILQ_FIRST(&flows->all))) {
		STAILQ_REMOVE_HEAD(&flows->all, link);
		tdelete(&flow->key, &flows->tree, compare_keys);
		free(flow->requests.history.slots);
		for (enum mark mark = 0; mark < MARK_COUNT; mark++)
			free(flow->requests.marks[mark].points);
		free(flow);
	}
}

struct flow *flows_find(struct flows *flows, const struct flow_key *key)
{
	struct flow **node;

	if (flows->latest && compare_keys(flows->latest, key) == 0)
		return flows->latest;
	node = tfind(key, &flows->tree, compare_keys);
	flows->latest = node ? *node : NULL;
	return flows->latest;
}

static void remove_unpaired(struct flows *flows, struct flow *flow)
{
	if (flow->is_unpaired)
		TAILQ_REMOVE(&flows->unpaired, flow, unpaired_link);
	flow->is_unpaired = false;
}

struct flow *flows_start(struct flows *flows, const struct flow_key *key)
{
	struct flow *flow = flows->count < FLOWS_MAX ? malloc(sizeof(*flow)) : NULL;
	struct flow **node;

	if (!flow)
		return NULL;
	*flow = (struct flow){.key = *key, .service = SERVICE_CNP, .wants_plot = flows->wants_plot};
	node = tsearch(flow, &flows->tree, compare_keys);
	if (!node) {
		free(flow);
		return NULL;
	}
	remove_unpaired(flows, *node);
	*node = flows->latest = flow;
	flows->count++;
	STAILQ_INSERT_TAIL(&flows->all, flow, link);
	return flow;
}

void flows_pair(struct flows *flows, struct flow *a, struct flow *b)
{
	remove_unpaired(flows, a);
	remove_unpaired(flows, b);
	a->peer = b;
	b->peer = a;
}

static unsigned int fit_of(const struct flow *requester, const struct flow *responder, uint32_t psn)
{
	const struct requests *requests = &requester->requests;
	const int64_t position = flow_position(requester, psn);
	const int64_t end = requests->next + flow_slack(requester);
	const unsigned int bonus = requester->udp_port == responder->udp_port ? FIT_SAME_PORT : 0;

	if (requester == responder || !ip_equal(&requester->key.src, &responder->key.dst) ||
	    !ip_equal(&requester->key.dst, &responder->key.src) ||
	    position < requests->start - NEAR_DISTANCE || position >= end + NEAR_DISTANCE)
		return FIT_NONE;
	if (position < requests->start || position >= end)
		return FIT_NEAR;
	return (position == requests->previous ? FIT_LATEST : FIT_INSIDE) + bonus;
}

/* Of equally good requesters, the one that has waited longest is answered first. */
static void pair_by_psn(struct flows *flows, struct flow *responder, uint32_t psn)
{
	unsigned int best_fit = FIT_NEAR, candidates = 0, fitting = 0;
	struct flow *requester, *best = NULL;

	if (responder->failed_pairings++ >= EAGER_PAIRINGS &&
	    responder->failed_pairings % PAIRING_INTERVAL)
		return;
	TAILQ_FOREACH(requester, &flows->unpaired, unpaired_link) {
		const unsigned int fit = fit_of(requester, responder, psn);

		fitting += fit != FIT_NONE;
		if (fit >= best_fit) {
			best_fit = fit;
			best = requester;
		}
		if (++candidates == CANDIDATES_MAX)
			break;
	}
	if (best && (best_fit > FIT_NEAR || fitting == 1))
		flows_pair(flows, best, responder);
}

static void pair_datagrams(struct flows *flows, struct flow *flow)
{
	const struct flow_key *key = &flow->key;
	const struct flow_key back = {key->dst, key->src, key->src_qpn, key->dest_qpn};
	struct flow *peer = flows_find(flows, &back);

	if (peer && peer != flow)
		flows_pair(flows, flow, peer);
}

static void seek_peer(struct flows *flows, struct flow *flow, const struct packet *packet)
{
	const uint8_t service = opcode_service(packet->headers.opcode);

	if (service == SERVICE_UD && !flow->frames.count) {
		pair_datagrams(flows, flow);
	} else if (packet->traits & IS_RESPONSE) {
		pair_by_psn(flows, flow, packet->headers.psn);
	} else if (service_is_reliable(service)) {
		remove_unpaired(flows, flow);
		TAILQ_INSERT_HEAD(&flows->unpaired, flow, unpaired_link);
		flow->is_unpaired = true;
	}
}

static bool is_restart(const struct flow *flow, const struct trace_frame *frame)
{
	const struct packet *packet = &frame->packet;
	const uint8_t service = opcode_service(packet->headers.opcode);
	const int64_t position = flow_position(flow, packet->headers.psn);

	if (!flow->requests.packets || !(service_is_reliable(service) || service == SERVICE_UC) ||
	    (packet->traits & IS_RESPONSE) || frame->icrc == TRACE_ICRC_BAD)
		return false;
	return position > flow->requests.next + flow_slack(flow) + RESTART_DISTANCE ||
	       position < flow->requests.previous - RESTART_DISTANCE;
}

/* The peer's QP is a new one too, even if it has the old number. */
static struct flow *restart(struct flows *flows, const struct flow *old)
{
	if (old->peer && flows_find(flows, &old->peer->key) == old->peer) {
		tdelete(&old->peer->key, &flows->tree, compare_keys);
		flows->latest = NULL;
	}
	return flows_start(flows, &old->key);
}

struct flow *flows_assign(struct flows *flows, const struct trace_frame *frame)
{
	const struct packet *packet = &frame->packet;
	const struct flow_key key = {packet->src, packet->dst, packet->headers.dest_qpn,
				     packet->traits & HAS_DETH ? packet->headers.src_qpn : NO_QPN};
	struct flow *flow = flows_find(flows, &key);

	if (!flow)
		flow = flows_start(flows, &key);
	else if (is_restart(flow, frame))
		flow = restart(flows, flow);
	if (!flow)
		return NULL;

	if (packet->headers.opcode != OPCODE_CNP) {
		flow->service = opcode_service(packet->headers.opcode);
		flow->udp_port = get_be16(packet->bth - UDP_LEN);
		flow->vlan_id = packet->vlan_tci & VLAN_ID_MASK;
	}
	if (!flow->peer)
		seek_peer(flows, flow, packet);
	return flow;
}

void flows_number(struct flows *flows)
{
	struct flow *flow;

	STAILQ_FOREACH(flow, &flows->all, link) {
		flow->leads = !flow->peer || !flow->peer->scope.connection;
		flow->scope.connection =
			flow->leads ? ++flows->connections : flow->peer->scope.connection;
	}
}
