/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/as_manager.h"

#include <errno.h>
#include <stdlib.h>

#include "cm/connection.h"

#define REFUSALS_MAX 16

static const struct record *own(const struct as_manager *manager, enum cm_kind kind)
{
	return conversation_cm(manager->conversation, manager->end, kind);
}

static uint32_t next_random(void *arg)
{
	struct as_manager *manager = arg;

	return manager->randoms[manager->randoms_used++ % RTE_DIM(manager->randoms)];
}

/* A new connection draws its PSN, its ID and its transaction ID, in this order. */
static void seed_random(struct as_manager *manager, const struct cm_message *first)
{
	manager->randoms_used = 0;
	manager->randoms[0] = first->psn;
	manager->randoms[1] = first->sender_id;
	manager->randoms[2] = (uint32_t)(first->transaction >> 32);
	manager->randoms[3] = (uint32_t)first->transaction;
}

static void send_mad(void *arg, const struct abi_address *to, const uint8_t mad[CM_MAD_LEN])
{
	host_send_mad(((struct as_manager *)arg)->host, to, mad);
}

static struct cm_listener *find_listener(void *arg, const struct cm_target *target __rte_unused,
					 const struct abi_cm_terms *terms __rte_unused)
{
	struct as_manager *manager = arg;

	return manager->listens ? &manager->listener : NULL;
}

static void *requested(void *arg, struct cm_listener *listener __rte_unused,
		       struct cm_connection *connection, const struct abi_cm_terms *terms)
{
	struct as_manager *manager = arg;

	if (manager->connection)
		return NULL;
	manager->connection = connection;
	manager->sent[CM_REJ] = 0; /* those were for want of a listener */
	manager->had_event = true;
	manager->terms = *terms;
	return manager;
}

static void event(void *owner, const struct cm_event *event)
{
	struct as_manager *manager = owner;

	manager->had_event = true;
	manager->terms = event->terms;
}

int as_manager_open(struct as_manager *manager, struct host *host,
		    const struct conversation *conversation, uint8_t end, struct verdict *verdict)
{
	const struct cm_hooks hooks = {manager,	      next_random, send_mad,
				       find_listener, requested,   event};
	const struct cm_message *first = conversation->request;

	*manager = (struct as_manager){
		.role = {verdict, "connection manager"},
		.host = host,
		.conversation = conversation,
		.end = end,
		.listener = {.owner = manager, .backlog = 1},
	};
	if (!first)
		return 0;
	if (end == 1 && conversation->decision)
		first = conversation->decision->cm;
	host->cm = cm_create(&hooks, first->guid);
	seed_random(manager, first);
	return host->cm ? 0 : -ENOMEM;
}

void as_manager_close(struct as_manager *manager)
{
	struct host *host = manager->host;

	if (manager->connection)
		cm_close(manager->connection, host_now(host));
	if (host->cm)
		cm_destroy(host->cm);
	host->cm = NULL;
	for (unsigned int kind = 0; kind < CM_KINDS; kind++)
		free(manager->emitted[kind]);
}

/* What the program must have given for this message to be sent. */
static struct abi_cm_terms terms_of(const struct cm_message *message)
{
	struct abi_cm_terms terms = cm_get_terms(message);

	/* cm_get_terms() gives the two depths as the receiver sees them. */
	RTE_SWAP(terms.responder_resources, terms.initiator_depth);
	terms.reason = (uint8_t)message->status;
	return terms;
}

static void send_request(struct as_manager *manager, const struct cm_message *request)
{
	const struct conversation *conversation = manager->conversation;
	const struct abi_cm_terms terms = terms_of(request);
	struct cm_target target = {
		.path = {conversation->ends[0].address, host_peer_address(manager->host),
			 request->mtu, request->ack_timeout},
		.service_id = request->service_id,
		.qp_type = conversation->type,
	};

	target.path.remote.flow_label = request->flow_label;
	target.path.remote.traffic_class = request->traffic_class;
	target.path.remote.hop_limit = request->hop_limit;
	target.path.remote.sl = request->sl;
	if (cm_connect(manager->host->cm, host_now(manager->host), &target, &terms, manager,
		       &manager->connection) == -ENOMEM)
		manager->host->error = -ENOMEM;
}

static void ready_qp(struct as_manager *manager, const struct record *at)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		struct abi_modify modify;
		const char *refusal = cm_qp_attr(manager->connection, state, &modify)
					      ? "no attributes for the QP"
					      : host_modify(manager->host, &modify);

		if (refusal) {
			role_mismatch(&manager->role, at,
				      phrase("a QP that is ready after %s", describe(at).text),
				      phrase("%s", refusal));
			return;
		}
	}
}

/* Makes the call behind a recorded message. If the CM refuses it, the message goes missing. */
static void call(struct as_manager *manager, const struct record *recorded)
{
	const struct cm_message *message = recorded->cm;
	const struct abi_cm_terms terms = terms_of(message);
	struct cm_connection *connection = manager->connection;
	const uint64_t now = host_now(manager->host);

	if (cm_kind_is_request(message->kind)) {
		send_request(manager, message);
		return;
	}
	if (!connection)
		return;
	cm_claim(connection);
	if (message->kind == CM_RTU)
		cm_establish(connection);
	else if (message->kind == CM_DREQ || message->kind == CM_DREP)
		cm_disconnect(connection, now);
	else if (message->status)
		cm_reject(connection, now, &terms);
	else if (cm_accept(connection, now, &terms) == 0 && message->kind == CM_REP)
		ready_qp(manager, recorded);
}

void as_manager_sent(struct as_manager *manager, const struct record *ours)
{
	const enum cm_kind kind = ours->cm->kind;

	free(manager->emitted[kind]);
	manager->emitted[kind] = record_of_frame(ours->bytes, ours->len, ours->time_ns);
	if (!manager->emitted[kind])
		manager->host->error = -ENOMEM;
	manager->sent[kind]++;
	/* Of the messages that need no call, an MRA is a matter of timing and a DREP is owed. */
	if (kind == CM_REJ && !own(manager, CM_REJ))
		role_mismatch(&manager->role, manager->conversation->opening,
			      phrase("a connection that is not rejected"),
			      phrase("CM REJ with reason %u", ours->cm->status));
}

static bool awaits_answer(enum cm_kind kind)
{
	return cm_kind_is_request(kind) || kind == CM_REP || kind == CM_DREQ;
}

void as_manager_expect(struct as_manager *manager, const struct record *recorded)
{
	const enum cm_kind kind = recorded->cm->kind;

	if (kind == CM_MRA)
		return;
	if (!manager->sent[kind]) {
		call(manager, recorded);
		host_run(manager->host);
	}
	/* The peer's answer is still to come, so we too must ask again. */
	if (manager->recorded[kind] && manager->sent[kind] == 1 && awaits_answer(kind) &&
	    manager->unanswered) {
		host_wait(manager->host);
		if (manager->sent[kind] == 1)
			role_mismatch(&manager->role, recorded, describe(recorded),
				      phrase("nothing sent again"));
	}
	manager->recorded[kind]++;
	manager->unanswered = true;
	manager->role.verdict->frames++;
	if (manager->emitted[kind])
		compare_cm(&manager->role, recorded, manager->emitted[kind]);
	else
		role_mismatch(&manager->role, recorded, describe(recorded), describe(NULL));
}

/* An event is owed for the first message of each kind, but only one for a disconnection. */
static bool owes_event(const struct as_manager *manager, enum cm_kind kind)
{
	if (cm_kind_is_request(kind))
		return !manager->connection && manager->listens;
	if (kind == CM_DREQ || kind == CM_DREP)
		return !manager->received[CM_DREQ] && !manager->received[CM_DREP];
	return !manager->received[kind] && kind != CM_MRA && manager->connection &&
	       !manager->sent[CM_REJ] && !manager->sent[CM_DREQ];
}

static void check_event(struct as_manager *manager, const struct record *recorded)
{
	manager->role.verdict->completions++;
	if (!manager->had_event)
		role_mismatch(&manager->role, recorded,
			      phrase("an event for %s", describe(recorded).text), describe(NULL));
	else
		compare_bytes(&manager->role, recorded, "the private data in the event",
			      recorded->cm->private_data, manager->terms.private_data,
			      manager->terms.private_len);
}

/* We may ask a few more times before we believe a refusal, and would get the same each time. */
static void repeat_refusal(struct as_manager *manager, const struct record *rej)
{
	for (unsigned int i = 0;
	     i < REFUSALS_MAX && !manager->had_event && host_wait(manager->host); i++)
		host_deliver(manager->host, rej);
}

/* Somebody listened, unless the recorded answers say that nobody did, or not yet. */
static bool has_listener(const struct conversation *conversation, const struct record *now)
{
	return !conversation->no_listener ||
	       (conversation->decision && now->turn > conversation->no_listener->turn);
}

void as_manager_deliver(struct as_manager *manager, const struct record *recorded)
{
	const enum cm_kind kind = recorded->cm->kind;
	const unsigned int requests = manager->sent[CM_REQ];
	bool owed;

	/* The recorded host asked again and got through, so no event is due here. */
	if (cm_says_no_listener(recorded->cm) && manager->conversation->decision) {
		manager->unanswered = false;
		host_deliver(manager->host, recorded);
		return;
	}
	manager->listens = has_listener(manager->conversation, recorded);
	owed = owes_event(manager, kind);
	/* A host that has heard a DREQ sends none, so the two crossed and ours had left. */
	if (kind == CM_DREQ && !manager->sent[CM_DREQ] && own(manager, CM_DREQ)) {
		call(manager, own(manager, CM_DREQ));
		host_run(manager->host);
	}
	manager->had_event = false;
	manager->unanswered = false;
	host_deliver(manager->host, recorded);
	/* Refused for its MTU, a request is made again, as a new exchange and with no event. */
	owed &= kind != CM_REJ || manager->sent[CM_REQ] == requests;
	if (owed && kind == CM_REJ)
		repeat_refusal(manager, recorded);
	if (owed)
		check_event(manager, recorded);
	if (!manager->received[kind]++ && kind == CM_REP && manager->had_event)
		ready_qp(manager, recorded);
}
