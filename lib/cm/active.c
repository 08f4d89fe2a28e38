/* SPDX-License-Identifier: BSD-3-Clause */
/* The end that asks for a connection (12.9.7.1), or for a datagram service's QP. */
#include <errno.h>

#include "cm/connection.h"
#include "wire/layout.h"

#define PERMISSIVE_LID 0xffff
#define LISTENER_FIRST_WAIT 11 /* 8 ms, and four times as long each time */
#define LISTENER_TRIES 4

static void put_path(struct cm_message *req, const struct cm_path *path)
{
	req->mtu = path->mtu;
	req->sender_lid = PERMISSIVE_LID;
	req->receiver_lid = PERMISSIVE_LID;
	req->sender_gid = path->local;
	req->receiver_gid = ip_from_gid(path->remote.dgid);
	req->flow_label = path->remote.flow_label;
	req->traffic_class = path->remote.traffic_class;
	req->hop_limit = path->remote.hop_limit;
	req->sl = path->remote.sl;
	req->ack_timeout = path->ack_timeout;
}

/* An XRC initiator has no responder, and its peer no requester, so their limits are reserved. */
static void ask_for_xrc(struct cm_message *req)
{
	req->transport = CM_TRANSPORT_EXTENDED;
	req->extended_transport = CM_EXTENDED_XRC;
	req->responder_resources = 0;
	req->retry_count = 0;
	req->rnr_retry_count = 0;
	req->srq = 0;
}

int cm_connect(struct cm *cm, uint64_t now, const struct cm_target *target,
	       const struct abi_cm_terms *terms, void *owner, struct cm_connection **connection)
{
	struct cm_connection *created = cm_connection_new(cm, target);

	if (!created)
		return -ENOMEM;

	struct cm_message req =
		cm_message_for(created, cm_is_datagram(created) ? CM_SIDR_REQ : CM_REQ);

	if (target->qp_type == IBV_QPT_XRC_RECV || !cm_put_terms(&req, terms)) {
		cm_connection_free(created);
		return -EINVAL;
	}
	req.pkey = DEFAULT_PKEY;
	req.transport = target->qp_type == IBV_QPT_UC ? CM_TRANSPORT_UC : CM_TRANSPORT_RC;
	req.sender_timeout = CM_RESPONSE_TIMEOUT;
	req.receiver_timeout = CM_RESPONSE_TIMEOUT;
	req.cm_retries = CM_RETRIES;
	put_path(&req, &target->path);

	created->owner = owner;
	created->local_qpn = terms->qpn & QPN_MASK;
	created->responder_resources = terms->responder_resources;
	created->retry_count = req.retry_count;
	if (target->qp_type == IBV_QPT_XRC_SEND)
		ask_for_xrc(&req);
	cm_ask(created, now, &req, CM_AWAIT_REP);
	*connection = created;
	return 0;
}

/* A REP has no MTU: a peer whose own is smaller can only name it in a REJ (12.6.7.2). */
static bool lower_mtu(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	const struct cm_message *rej = &arrival->message;
	const uint8_t mtu = rej->info[0] >> 4;
	struct cm_message req;

	if (!rej->info_len || mtu < IBV_MTU_256 || mtu >= connection->target.path.mtu)
		return false;
	cm_parse(&req, connection->last, CM_MAD_LEN);
	/* Under a new ID, a late copy of this REJ can't end the second try. */
	cm_choose_local_id(connection);
	connection->target.path.mtu = mtu;
	req.mtu = mtu;
	req.sender_id = connection->local_id;
	req.transaction = connection->transaction;
	cm_ask(connection, arrival->now, &req, CM_AWAIT_REP);
	return true;
}

/*
 * The peer may be just about to listen. perftest and qperf tell their clients to connect first, and
 * count on winning the race, which on shared cores they may lose.
 */
static bool await_listener(struct cm_connection *connection, uint64_t now)
{
	if (connection->retries >= LISTENER_TRIES)
		return false;
	cm_timer_start(connection, now, LISTENER_FIRST_WAIT + 2 * connection->retries);
	return true;
}

bool cm_try_again(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	if (connection->state != CM_AWAIT_REP)
		return false;
	if (arrival->message.status == CM_REJ_INVALID_MTU)
		return lower_mtu(connection, arrival);
	return arrival->message.status == CM_REJ_INVALID_SERVICE_ID &&
	       await_listener(connection, arrival->now);
}

static void on_first_rep(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	if (cm_end_stale(arrival)) {
		connection->remote_id = arrival->message.sender_id;
		cm_enter(connection, CM_AWAIT_ESTABLISH);
		cm_refuse(connection, arrival->now, CM_REJ_STALE);
		cm_report(connection, CM_EVENT_REJECTED, CM_REJ_STALE, NULL);
		return;
	}
	cm_learn_peer(connection, &arrival->message);
	cm_enter(connection, CM_AWAIT_ESTABLISH);
	cm_report(connection, CM_EVENT_REPLY, 0, &arrival->message);
}

void cm_on_rep(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	if (connection->state == CM_AWAIT_REP) {
		struct cm_arrival first = *arrival;

		if (connection->target.qp_type == IBV_QPT_XRC_SEND)
			first.message.qpn = first.message.eecn;
		on_first_rep(connection, &first);
		return;
	}
	arrival->cm->counters.rx_duplicate++;
	if (connection->state == CM_AWAIT_ESTABLISH)
		cm_respond(arrival, (struct cm_message){.kind = CM_MRA,
							.subject = CM_ABOUT_REP,
							.service_timeout = CM_SERVICE_TIMEOUT});
	else if (connection->state == CM_CONNECTED)
		cm_respond(arrival, (struct cm_message){.kind = CM_RTU});
	else if (connection->state == CM_CONCLUDED)
		cm_repeat(connection);
}

int cm_establish(struct cm_connection *connection)
{
	if (connection->state != CM_AWAIT_ESTABLISH)
		return -EINVAL;

	const struct cm_message rtu = cm_message_for(connection, CM_RTU);

	cm_enter(connection, CM_CONNECTED);
	cm_send(connection, &rtu);
	return 0;
}

void cm_on_sidr_rep(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	if (connection->state != CM_AWAIT_REP) {
		arrival->cm->counters.rx_duplicate++;
		return;
	}
	cm_report(connection, CM_EVENT_RESOLVED, (int)arrival->message.status, &arrival->message);
	cm_enter(connection, CM_IDLE);
}
