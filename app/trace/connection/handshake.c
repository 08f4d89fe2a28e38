/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/connection/handshake.h"

#include <search.h>
#include <stdlib.h>

#define HANDSHAKES_MAX (FLOWS_MAX / 2)
/* Service IDs of rdma_cm are this, a port space's low byte, and a port. */
#define IP_SERVICE_PREFIX 1
#define MTU_CODE_MAX 5
/* How much of a MAD it takes to have every message's IDs and QP number, and a REQ's PSN. */
#define MAD_WITH_QPN_LEN 59
#define MAD_WITH_PSN_LEN 71
/* A request is not repeated after this long, nor for long once its connection is established. */
#define REPEAT_MAX_NS 20000000000
#define STRAGGLER_MAX_NS 100000000

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct handshake_key));
}

void handshakes_init(struct handshakes *handshakes)
{
	*handshakes = (struct handshakes){0};
	STAILQ_INIT(&handshakes->all);
}

void handshakes_free(struct handshakes *handshakes)
{
	struct handshake *handshake;

	while ((handshake = STAILQ_FIRST(&handshakes->all))) {
		STAILQ_REMOVE_HEAD(&handshakes->all, link);
		tdelete(&handshake->key, &handshakes->tree, compare_keys);
		free(handshake);
	}
}

static struct handshake_key key_of(const struct packet *packet, const struct cm_message *message,
				   enum side sender)
{
	if (sender == SIDE_CLIENT)
		return (struct handshake_key){{packet->src, packet->dst}, message->sender_id};
	return (struct handshake_key){{packet->dst, packet->src}, message->receiver_id};
}

static struct handshake *find(struct handshakes *handshakes, struct handshake_key key)
{
	struct handshake **node = tfind(&key, &handshakes->tree, compare_keys);

	return node ? *node : NULL;
}

static struct handshake *start(struct handshakes *handshakes, struct handshake_key key,
			       uint64_t frame)
{
	struct handshake *handshake =
		handshakes->count < HANDSHAKES_MAX ? malloc(sizeof(*handshake)) : NULL;
	struct handshake **node;

	if (!handshake)
		return NULL;
	*handshake = (struct handshake){.key = key, .first_frame = frame, .port = -1};
	node = tsearch(handshake, &handshakes->tree, compare_keys);
	if (!node) {
		free(handshake);
		return NULL;
	}
	*node = handshake;
	handshakes->count++;
	STAILQ_INSERT_TAIL(&handshakes->all, handshake, link);
	return handshake;
}

/* Where the capture lacks the start, the first to disconnect passes for the client. */
static enum side sender_of(struct handshakes *handshakes, const struct packet *packet,
			   const struct cm_message *message)
{
	if (cm_kind_is_request(message->kind) || message->kind == CM_RTU)
		return SIDE_CLIENT;
	if (message->kind == CM_REP || message->kind == CM_SIDR_REP ||
	    find(handshakes, key_of(packet, message, SIDE_SERVER)))
		return SIDE_SERVER;
	if (message->kind == CM_DREQ || find(handshakes, key_of(packet, message, SIDE_CLIENT)))
		return SIDE_CLIENT;
	return SIDE_SERVER;
}

static void take_request(struct handshake *handshake, const struct cm_message *request,
			 uint32_t kept)
{
	handshake->has_request = true;
	handshake->has_psn = kept >= MAD_WITH_PSN_LEN;
	handshake->transaction = request->transaction;
	if (request->service_id >> 24 == IP_SERVICE_PREFIX)
		handshake->port = (uint16_t)request->service_id;
	handshake->client_qpn = request->qpn;
	handshake->client_psn = request->psn;
	handshake->service = request->transport == CM_TRANSPORT_UC ? SERVICE_UC : SERVICE_RC;
	if (cm_asks_for_xrc(request))
		handshake->service = SERVICE_XRC;
	if (request->mtu && request->mtu <= MTU_CODE_MAX)
		handshake->mtu = ROCE_MTU_MIN << (request->mtu - 1);
}

/* Each side has said which QP it has, and which PSN it expects there first. */
static struct flow *start_flow(const struct handshake *handshake, enum side sender, uint32_t qpn,
			       uint32_t psn, struct flows *flows)
{
	const struct ip_addr *hosts = handshake->key.hosts;
	struct flow *flow =
		flows_start(flows, &(struct flow_key){hosts[sender], hosts[!sender], qpn, NO_QPN});

	if (flow) {
		flow->service = handshake->service;
		flow->mtu = handshake->mtu;
		flow->has_cm = true;
		flow->has_cm_psn = sender == SIDE_CLIENT || handshake->has_psn;
		flow->cm_psn = psn;
	}
	return flow;
}

static void take_reply(struct handshake *handshake, const struct cm_message *reply,
		       struct flows *flows)
{
	const uint32_t qpn = handshake->service == SERVICE_XRC ? reply->eecn : reply->qpn;
	struct flow *client = start_flow(handshake, SIDE_CLIENT, qpn, reply->psn, flows);
	struct flow *server = start_flow(handshake, SIDE_SERVER, handshake->client_qpn,
					 handshake->client_psn, flows);

	if (client && server)
		flows_pair(flows, client, server);
	handshake->flow = client && server ? client : NULL;
}

static void take_refusal(struct handshake *handshake, const struct cm_message *message,
			 enum side sender, const struct trace_frame *frame)
{
	struct refusal *refusal = &handshake->refusal;
	const uint8_t *data = message->private_data;
	size_t len = 0;

	handshake->found_no_listener |= cm_says_no_listener(message);
	/* The first one counts, unless a listener has come since and has given its own. */
	if (refusal->frame && (!refusal->no_listener || cm_says_no_listener(message)))
		return;
	*refusal = (struct refusal){
		.frame = frame->number,
		.sender = sender,
		.kind = message->kind,
		.status = message->status,
		.no_listener = cm_says_no_listener(message),
	};
	while (len < REFUSAL_QUOTE_MAX && data[len] >= ' ' && data[len] <= '~')
		len++;
	if (!data[len] && frame->payload_kept == CM_MAD_LEN)
		memcpy(refusal->quote, data, len);
}

/* Returns true the first time. */
static bool note_sending(struct sending *sending, const struct trace_frame *frame)
{
	tally_add(&sending->frames, 1, frame->number);
	sending->last_ns = frame->time_ns;
	if (sending->frames.count == 1) {
		sending->first_ns = frame->time_ns;
	} else if (sending->frames.count == 2) {
		sending->second_frame = frame->number;
		sending->second_ns = frame->time_ns;
	}
	return sending->frames.count == 1;
}

/* A host that has restarted may use even a transaction ID again. */
static bool begins_another(const struct handshake *handshake, const struct cm_message *request,
			   uint64_t now)
{
	const uint64_t idle_ns =
		elapsed_ns(handshake->sent[SIDE_CLIENT][request->kind - CM_REQ].last_ns, now);

	return request->transaction != handshake->transaction || idle_ns > REPEAT_MAX_NS ||
	       handshake_has(handshake, CM_DREQ) ||
	       (handshake_has(handshake, CM_RTU) && idle_ns > STRAGGLER_MAX_NS);
}

bool handshakes_add(struct handshakes *handshakes, const struct trace_frame *frame,
		    struct flows *flows)
{
	const struct packet *packet = &frame->packet;
	struct cm_message message;
	struct handshake *handshake;
	enum side sender;

	if (frame->payload_kept < MAD_WITH_QPN_LEN ||
	    cm_parse(&message, packet->payload, packet->payload_len) != CM_PARSE_OK)
		return true;
	sender = sender_of(handshakes, packet, &message);
	handshake = find(handshakes, key_of(packet, &message, sender));
	if (!handshake || (cm_kind_is_request(message.kind) &&
			   begins_another(handshake, &message, frame->time_ns)))
		handshake = start(handshakes, key_of(packet, &message, sender), frame->number);
	if (!handshake)
		return false;
	if (message.kind == CM_REJ || (message.kind == CM_SIDR_REP && message.status))
		take_refusal(handshake, &message, sender, frame);
	if (!note_sending(&handshake->sent[sender][message.kind - CM_REQ], frame))
		return true;

	if (cm_kind_is_request(message.kind))
		take_request(handshake, &message, frame->payload_kept);
	else if (message.kind == CM_REP && handshake->has_request)
		take_reply(handshake, &message, flows);
	else if ((message.kind == CM_DREQ || message.kind == CM_DREP) && handshake->flow)
		handshake->flow->is_disconnected = handshake->flow->peer->is_disconnected = true;
	return true;
}
