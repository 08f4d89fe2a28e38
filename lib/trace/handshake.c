/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/handshake.h"

#include <search.h>
#include <stdlib.h>

#define HANDSHAKES_MAX (FLOWS_MAX / 2)
/* Service IDs of rdma_cm are this, a port space's low byte, and a port. */
#define IP_SERVICE_PREFIX 1
#define MTU_CODE_MAX 5
#define QUOTE_MAX 64

/* The message that each one waits for. A REJ answers them too. */
static const enum cm_kind answers[][2] = {
	{CM_REQ, CM_REP}, {CM_REP, CM_RTU}, {CM_DREQ, CM_DREP}, {CM_SIDR_REQ, CM_SIDR_REP}};

static const struct sending *sent(const struct handshake *handshake, enum side side,
				  enum cm_kind kind)
{
	return &handshake->sent[side][kind - CM_REQ];
}

static bool has(const struct handshake *handshake, enum cm_kind kind)
{
	return sent(handshake, SIDE_CLIENT, kind)->frames.count ||
	       sent(handshake, SIDE_SERVER, kind)->frames.count;
}

const char *handshake_outcome(const struct handshake *handshake)
{
	if (handshake->is_rejected)
		return "rejected";
	if (has(handshake, CM_DREQ) || has(handshake, CM_DREP))
		return "disconnected";
	if (has(handshake, CM_RTU))
		return "established";
	if (has(handshake, CM_SIDR_REP))
		return "resolved";
	return has(handshake, CM_REP) ? "accepted" : "unanswered";
}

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

static void take_request(struct handshake *handshake, const struct cm_message *request)
{
	handshake->transaction = request->transaction;
	if (request->service_id >> 24 == IP_SERVICE_PREFIX)
		handshake->port = (uint16_t)request->service_id;
	handshake->client_qpn = request->qpn;
	handshake->client_psn = request->psn;
	handshake->service = request->transport == CM_TRANSPORT_UC ? SERVICE_UC : SERVICE_RC;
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
		flow->has_cm_psn = true;
		flow->cm_psn = psn;
	}
	return flow;
}

static void take_reply(struct handshake *handshake, const struct cm_message *reply,
		       struct flows *flows)
{
	struct flow *client = start_flow(handshake, SIDE_CLIENT, reply->qpn, reply->psn, flows);
	struct flow *server = start_flow(handshake, SIDE_SERVER, handshake->client_qpn,
					 handshake->client_psn, flows);

	if (client && server)
		flows_pair(flows, client, server);
	handshake->flow = client;
}

static const char *reason_text(const struct cm_message *message)
{
	static const char *const sidr[] = {
		[CM_SIDR_UNSUPPORTED] = "nothing listens there",
		[CM_SIDR_REJECTED] = "the program refused it",
	};
	static const char *const rej[] = {
		[1] = "no QP is available",
		[3] = "it is out of resources",
		[CM_REJ_TIMEOUT] = "it gave up waiting",
		[5] = "the request is not supported",
		[CM_REJ_INVALID_COMM_ID] = "it does not know this connection",
		[CM_REJ_INVALID_SERVICE_ID] = "nothing listens there",
		[CM_REJ_INVALID_TRANSPORT] = "the QP type is not supported",
		[CM_REJ_STALE] = "it still has an older connection to that QP",
		[CM_REJ_INVALID_GID] = "the address is not one of its own",
		[CM_REJ_INVALID_MTU] = "the path MTU is not acceptable",
		[CM_REJ_CONSUMER] = "the program refused it",
	};
	const bool is_rej = message->kind == CM_REJ;
	const size_t count = (is_rej ? sizeof(rej) : sizeof(sidr)) / sizeof(rej[0]);
	const char *text = message->status < count ? (is_rej ? rej : sidr)[message->status] : NULL;

	return text ? text : "for a rare reason";
}

/* Private data is quoted only if it is a short line of ASCII. */
static struct phrase quote(const uint8_t *data)
{
	int len = 0;

	while (len < QUOTE_MAX && data[len] >= ' ' && data[len] <= '~')
		len++;
	return len && !data[len] ? phrase(", saying \"%s\"", data) : (struct phrase){""};
}

static void take_rejection(struct handshake *handshake, const struct cm_message *message,
			   const struct trace_frame *frame, struct findings *findings)
{
	handshake->is_rejected = true;
	findings_add(findings, FINDING_cm_rejected, handshake->flow, frame->number,
		     "%s rejected the request from %s%s in frame %" PRIu64 ": %s (%s %" PRIu32
		     ")%s",
		     phrase_host(&frame->packet.src).text,
		     phrase_host(&handshake->key.hosts[SIDE_CLIENT]).text,
		     handshake->port >= 0 ? phrase(" to port %d", handshake->port).text : "",
		     frame->number, reason_text(message),
		     message->kind == CM_REJ ? "REJ reason" : "SIDR status", message->status,
		     quote(message->private_data).text);
}

/* Returns true the first time. */
static bool note_sending(struct sending *sending, const struct trace_frame *frame)
{
	tally_add(&sending->frames, 1, frame->number);
	if (sending->frames.count == 1) {
		sending->first_ns = frame->time_ns;
	} else if (sending->frames.count == 2) {
		sending->second_frame = frame->number;
		sending->second_ns = frame->time_ns;
	}
	return sending->frames.count == 1;
}

bool handshakes_add(struct handshakes *handshakes, const struct trace_frame *frame,
		    struct flows *flows, struct findings *findings)
{
	const struct packet *packet = &frame->packet;
	struct cm_message message;
	struct handshake *handshake;
	enum side sender;

	if (cm_parse(&message, packet->payload, packet->payload_len) != CM_PARSE_OK)
		return true;
	sender = sender_of(handshakes, packet, &message);
	handshake = find(handshakes, key_of(packet, &message, sender));
	if (!handshake ||
	    (cm_kind_is_request(message.kind) && message.transaction != handshake->transaction))
		handshake = start(handshakes, key_of(packet, &message, sender), frame->number);
	if (!handshake)
		return false;
	if (!note_sending(&handshake->sent[sender][message.kind - CM_REQ], frame))
		return true;

	if (cm_kind_is_request(message.kind))
		take_request(handshake, &message);
	else if (message.kind == CM_REP && has(handshake, CM_REQ))
		take_reply(handshake, &message, flows);
	else if (message.kind == CM_REJ || (message.kind == CM_SIDR_REP && message.status))
		take_rejection(handshake, &message, frame, findings);
	return true;
}

static const struct sending *answer_to(const struct handshake *handshake, enum side side,
				       enum cm_kind *kind)
{
	if (!sent(handshake, !side, *kind)->frames.count && *kind != CM_DREP)
		*kind = CM_REJ;
	return sent(handshake, !side, *kind);
}

/* Only a repeat shows that a host missed something. */
static void tell_repeats(const struct handshake *handshake, enum side side, enum cm_kind kind,
			 enum cm_kind answer_kind, struct findings *findings)
{
	const struct sending *message = sent(handshake, side, kind);
	const struct sending *answer = answer_to(handshake, side, &answer_kind);
	const uint64_t first = message->frames.first_frame, answered = answer->frames.first_frame;
	const char *name = cm_kind_name(kind);
	const bool went_on = kind != CM_DREQ && (has(handshake, CM_RTU) || has(handshake, CM_DREQ));
	const struct phrase repeat =
		phrase("%s sent its %s again in frame %" PRIu64 ", %s later",
		       phrase_host(&handshake->key.hosts[side]).text, name, message->second_frame,
		       phrase_duration(elapsed_ns(message->first_ns, message->second_ns)).text);

	if (answered && answered < message->second_frame)
		findings_add(findings, FINDING_cm_lost, handshake->flow, answered,
			     "frame %" PRIu64 " (a CM %s) was lost or late: %s", answered,
			     cm_kind_name(answer_kind), repeat.text);
	else if (answered || went_on)
		findings_add(findings, FINDING_cm_lost, handshake->flow, first,
			     "frame %" PRIu64
			     " (a CM %s) was lost, or its answer was lost or late: %s",
			     first, name, repeat.text);
	else
		findings_add(findings, FINDING_cm_unanswered, handshake->flow, first,
			     "frame %" PRIu64
			     " (a CM %s) has no answer from %s in the capture: %s, "
			     "%" PRIu64 " times in all",
			     first, name, phrase_host(&handshake->key.hosts[!side]).text,
			     repeat.text, message->frames.count);
}

/* A REQ that comes again draws the REP again, and that is no second loss. */
static bool is_echo(const struct handshake *handshake, enum cm_kind kind)
{
	return kind == CM_REP && sent(handshake, SIDE_CLIENT, CM_REQ)->second_frame >
					 sent(handshake, SIDE_SERVER, CM_REP)->frames.first_frame;
}

void handshakes_finish(const struct handshakes *handshakes, struct findings *findings)
{
	const struct handshake *handshake;

	STAILQ_FOREACH(handshake, &handshakes->all, link) {
		for (size_t i = 0; i < sizeof(answers) / sizeof(answers[0]); i++) {
			const enum cm_kind kind = answers[i][0];

			for (enum side side = 0; side < SIDE_COUNT; side++) {
				if (sent(handshake, side, kind)->second_frame &&
				    !is_echo(handshake, kind))
					tell_repeats(handshake, side, kind, answers[i][1],
						     findings);
			}
		}
	}
}
