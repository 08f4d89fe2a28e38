/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/connection/flow.h"

#include <search.h>
#include <stdlib.h>

/* These bound the memory for histories, to 100 MB, and for plots. */
#define HISTORY_SLOTS_MAX (1U << 21)
#define PLOTTED_FLOWS_MAX 4096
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

void flows_init(struct flows *flows, const struct copies *copies, bool wants_plot)
{
	*flows = (struct flows){.copies = copies, .wants_plot = wants_plot};
	STAILQ_INIT(&flows->all);
	TAILQ_INIT(&flows->unpaired);
}

void flows_free(struct flows *flows)
{
	struct flow *flow;

	while ((flow = STAILQ_FIRST(&flows->all))) {
		STAILQ_REMOVE_HEAD(&flows->all, link);
		tdelete(&flow->key, &flows->tree, compare_keys);
		history_forget(&flow->requests.history);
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

void flows_end(struct flow *flow)
{
	struct flow *const both[] = {flow, flow->peer};

	for (size_t i = 0; i < 2 && both[i]; i++) {
		both[i]->is_over = true;
		history_forget(&both[i]->requests.history);
	}
}

struct flow *flows_start(struct flows *flows, const struct flow_key *key)
{
	struct flow *flow = flows_find(flows, key);
	struct flow **node;

	if (flow)
		flows_end(flow);
	flow = flows->count < FLOWS_MAX ? malloc(sizeof(*flow)) : NULL;
	if (!flow)
		return NULL;
	*flow = (struct flow){
		.key = *key,
		.copies = flows->copies,
		.service = SERVICE_CNP,
		.wants_plot = flows->wants_plot && flows->count < PLOTTED_FLOWS_MAX,
		.requests.history.slots_in_all = &flows->history_slots,
	};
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

	if (requester == responder || requester->is_over ||
	    !ip_equal(&requester->key.src, &responder->key.dst) ||
	    !ip_equal(&requester->key.dst, &responder->key.src) ||
	    position < requests->start - NEAR_DISTANCE || position >= end + NEAR_DISTANCE)
		return FIT_NONE;
	if (position < requests->start || position >= end)
		return FIT_NEAR;
	return (position == requests->previous ? FIT_LATEST : FIT_INSIDE) + bonus;
}

/* Of equally good requesters, the one that has waited longest is answered first. */
struct flow *flows_find_requester(const struct flows *flows, const struct flow *responder,
				  uint32_t psn, bool may_guess)
{
	unsigned int best_fit = FIT_NEAR, candidates = 0, fitting = 0;
	struct flow *requester, *best = NULL;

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
	return best_fit > FIT_NEAR || (may_guess && fitting == 1) ? best : NULL;
}

static void pair_by_psn(struct flows *flows, struct flow *responder, uint32_t psn)
{
	struct flow *requester;

	if (responder->failed_pairings++ >= EAGER_PAIRINGS &&
	    responder->failed_pairings % PAIRING_INTERVAL)
		return;
	requester = flows_find_requester(flows, responder, psn, true);
	if (requester)
		flows_pair(flows, requester, responder);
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

/* Flows take turns, so that one which is still in use has long to build its history up again. */
static void forget_histories(struct flows *flows)
{
	while (flows->history_slots > HISTORY_SLOTS_MAX) {
		struct flow *flow =
			flows->next_to_forget ? flows->next_to_forget : STAILQ_FIRST(&flows->all);

		flow->requests.outran_history |= flow->requests.holes.count > 0;
		history_forget(&flow->requests.history);
		flows->next_to_forget = STAILQ_NEXT(flow, link);
	}
}

/* Hosts start from one of these, so no router has put its own MAC address in. */
static bool is_unrouted(const struct trace_frame *frame)
{
	return frame->hop_limit == 64 || frame->hop_limit == 128 || frame->hop_limit == 255;
}

struct flow *flows_assign(struct flows *flows, const struct trace_frame *frame)
{
	const struct packet *packet = &frame->packet;
	const struct flow_key key = flow_key_of(packet);
	struct flow *old = flows_find(flows, &key), *flow = old;

	if (!old || (old->is_over && packet->headers.opcode != OPCODE_CNP))
		flow = flows_start(flows, &key);
	if (!flow)
		return NULL;
	flow->is_successor |= old && flow != old;
	forget_histories(flows);

	if (packet->headers.opcode != OPCODE_CNP) {
		flow->service = opcode_service(packet->headers.opcode);
		flow->udp_port = frame->udp_port;
		flow->vlan_id = packet->vlan_tci & VLAN_ID_MASK;
	}
	if (!flow->mac && is_unrouted(frame))
		flow->mac = mac_number(frame->envelope.src_mac);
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
