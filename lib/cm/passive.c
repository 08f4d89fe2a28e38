/* SPDX-License-Identifier: BSD-3-Clause */
/* The end that listens and accepts (12.9.7.2). A request that fails a check costs no memory. */
#include <errno.h>

#include "cm/connection.h"
#include "wire/layout.h"

/* However long a peer says that it takes to answer, we wait between 1 and 17 seconds a try. */
#define PEER_TIMEOUT_MIN 18
#define PEER_TIMEOUT_MAX 22
#define ACK_DELAY 15 /* 134 ms, as rxe: a worker may have to wait for a core */

static void reject_request(const struct cm_arrival *arrival, uint64_t *counter,
			   enum cm_reject_reason reason)
{
	struct cm_message response = {.kind = CM_REJ, .subject = CM_ABOUT_REQ, .status = reason};

	++*counter;
	if (arrival->message.kind == CM_SIDR_REQ) {
		response.kind = CM_SIDR_REP;
		response.status = CM_SIDR_UNSUPPORTED;
	} else if (reason == CM_REJ_INVALID_MTU) {
		response.info_len = 1;
		response.info[0] = arrival->origin->mtu << 4;
	}
	cm_respond(arrival, response);
}

static bool req_is_acceptable(const struct cm_arrival *arrival)
{
	const struct cm_message *req = &arrival->message;
	const struct ip_addr peer = ip_from_gid(arrival->origin->remote.dgid);
	struct cm_counters *counters = &arrival->cm->counters;

	if (req->transport > CM_TRANSPORT_UC && !cm_asks_for_xrc(req))
		reject_request(arrival, &counters->rx_bad_transport, CM_REJ_INVALID_TRANSPORT);
	else if (!ip_equal(&req->sender_gid, &peer) ||
		 !ip_equal(&req->receiver_gid, &arrival->origin->local))
		reject_request(arrival, &counters->rx_bad_gid, CM_REJ_INVALID_GID);
	else if (req->mtu < IBV_MTU_256 || req->mtu > arrival->origin->mtu)
		reject_request(arrival, &counters->rx_bad_mtu, CM_REJ_INVALID_MTU);
	else if (cm_end_stale(arrival))
		cm_respond(arrival, (struct cm_message){.kind = CM_REJ, .status = CM_REJ_STALE});
	else
		return true;
	return false;
}

static struct cm_target target_of(const struct cm_arrival *arrival)
{
	const struct cm_message *req = &arrival->message;
	struct cm_target target = {*arrival->origin, req->service_id, IBV_QPT_UD};

	if (req->kind == CM_SIDR_REQ)
		return target;
	if (cm_asks_for_xrc(req))
		target.qp_type = IBV_QPT_XRC_RECV;
	else
		target.qp_type = req->transport == CM_TRANSPORT_UC ? IBV_QPT_UC : IBV_QPT_RC;
	target.path.mtu = req->mtu;
	target.path.ack_timeout = req->ack_timeout;
	target.path.remote.flow_label = req->flow_label;
	target.path.remote.traffic_class = req->traffic_class;
	target.path.remote.sl = req->sl;
	if (req->hop_limit)
		target.path.remote.hop_limit = req->hop_limit;
	return target;
}

static struct cm_key request_key(const struct cm_arrival *arrival)
{
	return cm_key_of(arrival->origin,
			 arrival->message.kind == CM_REQ ? CM_BY_REMOTE_ID : CM_BY_SIDR_ID,
			 arrival->message.sender_id);
}

static void learn_request(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	const struct cm_message *req = &arrival->message;

	connection->state = CM_AWAIT_ACCEPT;
	connection->transaction = req->transaction;
	connection->remote_id = req->sender_id;
	cm_index_add(&arrival->cm->index, &connection->by_remote_id, request_key(arrival),
		     connection);
	if (req->kind == CM_SIDR_REQ)
		return;
	cm_learn_peer(connection, req);
	connection->retry_count = req->retry_count;
	connection->max_retries = req->cm_retries;
	connection->response_timeout = req->sender_timeout < PEER_TIMEOUT_MIN
					       ? PEER_TIMEOUT_MIN
					       : cm_at_most(req->sender_timeout, PEER_TIMEOUT_MAX);
}

static bool admit(const struct cm_arrival *arrival, struct cm_listener *listener,
		  const struct cm_target *target, const struct abi_cm_terms *terms)
{
	const struct cm_hooks *hooks = &arrival->cm->hooks;
	struct cm_connection *connection = cm_connection_new(arrival->cm, target);

	if (!connection)
		return false;
	learn_request(connection, arrival);
	connection->owner = hooks->requested(hooks->arg, listener, connection, terms);
	if (!connection->owner) {
		cm_connection_free(connection);
		return false;
	}
	connection->listener = listener;
	listener->waiting++;
	return true;
}

static void on_repeated_request(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	arrival->cm->counters.rx_duplicate++;
	if (connection->state == CM_AWAIT_RTU || connection->state == CM_CONCLUDED) {
		cm_repeat(connection);
	} else if (connection->state == CM_AWAIT_ACCEPT && !cm_is_datagram(connection)) {
		struct cm_message mra = cm_message_for(connection, CM_MRA);

		mra.subject = CM_ABOUT_REQ;
		mra.service_timeout = CM_SERVICE_TIMEOUT;
		cm_send(connection, &mra);
	}
}

void cm_on_request(const struct cm_arrival *arrival)
{
	struct cm *cm = arrival->cm;
	struct cm_connection *known = cm_index_find(&cm->index, request_key(arrival));

	if (known) {
		on_repeated_request(known, arrival);
		return;
	}
	if (arrival->message.kind == CM_REQ && !req_is_acceptable(arrival))
		return;

	const struct cm_target target = target_of(arrival);
	const struct abi_cm_terms terms = cm_get_terms(&arrival->message);
	struct cm_listener *listener = cm->hooks.find_listener(cm->hooks.arg, &target, &terms);

	/* A request that finds no room gets no answer, so that its sender tries again. */
	if (!listener)
		reject_request(arrival, &cm->counters.rx_no_listener, CM_REJ_INVALID_SERVICE_ID);
	else if (listener->waiting >= listener->backlog)
		cm->counters.rx_backlog_full++;
	else if (!admit(arrival, listener, &target, &terms))
		cm->counters.rx_no_resources++;
}

void cm_claim(struct cm_connection *connection)
{
	if (connection->listener)
		connection->listener->waiting--;
	connection->listener = NULL;
}

/* An XRC target has no requester, and always receives through SRQs. */
static void reply_for_xrc(struct cm_message *rep)
{
	rep->eecn = rep->qpn;
	rep->qpn = 0;
	rep->initiator_depth = 0;
	rep->flow_control = 0;
	rep->srq = 1;
}

int cm_accept(struct cm_connection *connection, uint64_t now, const struct abi_cm_terms *terms)
{
	struct cm_message rep =
		cm_message_for(connection, cm_is_datagram(connection) ? CM_SIDR_REP : CM_REP);

	if (connection->state != CM_AWAIT_ACCEPT || !cm_put_terms(&rep, terms))
		return -EINVAL;
	if (cm_is_datagram(connection)) {
		cm_conclude(connection, now, &rep);
		return 0;
	}
	rep.ack_delay = ACK_DELAY;
	if (connection->target.qp_type == IBV_QPT_XRC_RECV)
		reply_for_xrc(&rep);
	connection->local_qpn = terms->qpn & QPN_MASK;
	connection->responder_resources = terms->responder_resources;
	connection->initiator_depth = terms->initiator_depth;
	cm_ask(connection, now, &rep, CM_AWAIT_RTU);
	return 0;
}

void cm_on_rtu(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	const int error = cm_notify(connection);

	if (error == -EISCONN)
		arrival->cm->counters.rx_duplicate++;
	else if (error)
		arrival->cm->counters.rx_wrong_state++;
}
