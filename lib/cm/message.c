/* SPDX-License-Identifier: BSD-3-Clause */
/* Filling in messages, and sending them. */
#include "cm/connection.h"

#define RETRY_COUNT_MAX 7

_Static_assert(CM_PRIVATE_MAX == ABI_CM_PRIVATE_MAX, "terms hold any message's private data");

struct cm_message cm_message_for(const struct cm_connection *connection, enum cm_kind kind)
{
	struct cm_message message = {
		.kind = kind,
		.transaction = connection->transaction,
		.service_id = connection->target.service_id,
		.sender_id = connection->local_id,
		.receiver_id = connection->remote_id,
		.psn = connection->receive_psn,
	};

	memcpy(message.guid, connection->cm->guid, CM_GUID_LEN);
	return message;
}

bool cm_put_terms(struct cm_message *message, const struct abi_cm_terms *terms)
{
	if (terms->private_len > cm_private_len(message->kind))
		return false;
	memcpy(message->private_data, terms->private_data, terms->private_len);
	message->qpn = terms->qpn;
	message->qkey = terms->qkey;
	message->ece_vendor = terms->ece_vendor;
	message->ece_options = terms->ece_options;
	message->responder_resources = terms->responder_resources;
	message->initiator_depth = terms->initiator_depth;
	message->flow_control = terms->flow_control != 0;
	message->retry_count = cm_at_most(terms->retry_count, RETRY_COUNT_MAX);
	message->rnr_retry_count = cm_at_most(terms->rnr_retry_count, RETRY_COUNT_MAX);
	message->srq = terms->srq != 0;
	return true;
}

struct abi_cm_terms cm_get_terms(const struct cm_message *message)
{
	struct abi_cm_terms terms = {
		.qpn = message->qpn,
		.qkey = message->qkey,
		.ece_vendor = message->ece_vendor,
		.ece_options = message->ece_options,
		.responder_resources = message->initiator_depth,
		.initiator_depth = message->responder_resources,
		.flow_control = message->flow_control,
		.retry_count = message->retry_count,
		.rnr_retry_count = message->rnr_retry_count,
		.srq = message->srq,
		.private_len = cm_private_len(message->kind),
	};

	memcpy(terms.private_data, message->private_data, terms.private_len);
	return terms;
}

static void transmit(struct cm *cm, const struct abi_address *to, const uint8_t mad[CM_MAD_LEN])
{
	cm->counters.tx_messages++;
	cm->hooks.send(cm->hooks.arg, to, mad);
}

void cm_repeat(struct cm_connection *connection)
{
	transmit(connection->cm, &connection->target.path.remote, connection->last);
}

void cm_send(struct cm_connection *connection, const struct cm_message *message)
{
	cm_build(connection->last, message);
	cm_repeat(connection);
}

void cm_respond(const struct cm_arrival *arrival, struct cm_message response)
{
	uint8_t mad[CM_MAD_LEN];

	response.transaction = arrival->message.transaction;
	response.service_id = arrival->message.service_id;
	response.sender_id = arrival->message.receiver_id;
	response.receiver_id = arrival->message.sender_id;
	cm_build(mad, &response);
	transmit(arrival->cm, &arrival->origin->remote, mad);
}

/*
 * The first quarter of the retries come early, each after twice the last wait, so that one lost
 * message costs a fraction of a second. A peer that is merely slow sees duplicates.
 */
void cm_await_response(struct cm_connection *connection, uint64_t now)
{
	const uint8_t early = (connection->max_retries + 1) / 4;

	connection->extended = false;
	cm_timer_start(connection, now,
		       connection->response_timeout - early +
			       cm_at_most(connection->retries, early));
}

void cm_ask(struct cm_connection *connection, uint64_t now, const struct cm_message *message,
	    enum cm_state state)
{
	cm_enter(connection, state);
	connection->retries = 0;
	cm_send(connection, message);
	cm_await_response(connection, now);
}

void cm_conclude(struct cm_connection *connection, uint64_t now, const struct cm_message *message)
{
	cm_enter(connection, CM_CONCLUDED);
	cm_send(connection, message);
	cm_timer_start(connection, now, connection->response_timeout + 1);
}
