/* SPDX-License-Identifier: BSD-3-Clause */
#include "cm/connection.h"

#include <errno.h>
#include <stdlib.h>

#include "wire/layout.h"

/* Room for every QP to be connected, and for several times as many that wind down. */
#define CONNECTIONS_MAX (4UL * LIMIT_QP)
#define TIMEOUT_UNIT_NS 4096ULL

static uint32_t draw(const struct cm *cm)
{
	return cm->hooks.random(cm->hooks.arg);
}

struct cm *cm_create(const struct cm_hooks *hooks, const uint8_t guid[CM_GUID_LEN])
{
	struct cm *cm = calloc(1, sizeof(*cm));

	if (!cm)
		return NULL;
	cm->hooks = *hooks;
	memcpy(cm->guid, guid, CM_GUID_LEN);
	for (unsigned int i = 0; i < CM_TIMEOUTS; i++)
		TAILQ_INIT(&cm->timers[i]);
	return cm;
}

void cm_destroy(struct cm *cm)
{
	/* A closed connection lives only while its timer runs. */
	for (unsigned int i = 0; i < CM_TIMEOUTS; i++) {
		struct cm_connection *next;

		for (struct cm_connection *it = TAILQ_FIRST(&cm->timers[i]); it; it = next) {
			next = TAILQ_NEXT(it, timer_link);
			cm_connection_free(it);
		}
	}
	free(cm);
}

const struct cm_counters *cm_counters(const struct cm *cm)
{
	return &cm->counters;
}

size_t cm_connection_count(const struct cm *cm)
{
	return cm->connections;
}

const struct cm_target *cm_target_of(const struct cm_connection *connection)
{
	return &connection->target;
}

void cm_timer_stop(struct cm_connection *connection)
{
	if (connection->timers)
		TAILQ_REMOVE(connection->timers, connection, timer_link);
	connection->timers = NULL;
}

void cm_timer_start(struct cm_connection *connection, uint64_t now, uint8_t timeout)
{
	timeout = cm_at_most(timeout, CM_TIMEOUTS - 1);
	cm_timer_stop(connection);
	connection->deadline = now + (TIMEOUT_UNIT_NS << timeout);
	connection->timers = &connection->cm->timers[timeout];
	TAILQ_INSERT_TAIL(connection->timers, connection, timer_link);
}

void cm_choose_local_id(struct cm_connection *connection)
{
	struct cm *cm = connection->cm;
	struct cm_key key = cm_key_of(&connection->target.path, CM_BY_LOCAL_ID, draw(cm));

	while (!key.number || cm_index_find(&cm->index, key))
		key.number++;
	cm_index_remove(&cm->index, &connection->by_local_id);
	cm_index_add(&cm->index, &connection->by_local_id, key, connection);
	connection->local_id = key.number;
	connection->transaction = (uint64_t)draw(cm) << 32;
	connection->transaction |= draw(cm);
}

struct cm_connection *cm_connection_new(struct cm *cm, const struct cm_target *target)
{
	struct cm_connection *connection =
		cm->connections < CONNECTIONS_MAX ? malloc(sizeof(*connection)) : NULL;

	if (!connection)
		return NULL;
	*connection = (struct cm_connection){
		.cm = cm,
		.target = *target,
		.receive_psn = draw(cm) & QPN_MASK,
		.response_timeout = CM_RESPONSE_TIMEOUT,
		.max_retries = CM_RETRIES,
	};
	cm_choose_local_id(connection);
	cm->connections++;
	return connection;
}

void cm_connection_free(struct cm_connection *connection)
{
	struct cm *cm = connection->cm;

	cm_timer_stop(connection);
	cm_index_remove(&cm->index, &connection->by_local_id);
	cm_index_remove(&cm->index, &connection->by_remote_id);
	cm_index_remove(&cm->index, &connection->by_remote_qpn);
	cm->connections--;
	free(connection);
}

void cm_enter(struct cm_connection *connection, enum cm_state state)
{
	struct cm *cm = connection->cm;

	cm_timer_stop(connection);
	connection->state = state;
	if (state == CM_CONNECTED)
		cm->counters.established++;
	/* From here on the peer is free to connect its QP again. */
	if (state > CM_CONNECTED)
		cm_index_remove(&cm->index, &connection->by_remote_qpn);
	if (state != CM_IDLE)
		return;
	cm_index_remove(&cm->index, &connection->by_remote_id);
	if (!connection->owner)
		cm_connection_free(connection);
}

void cm_report(struct cm_connection *connection, enum cm_event_type type, int status,
	       const struct cm_message *message)
{
	struct cm_event event = {.type = type, .status = status};

	if (!connection->owner)
		return;
	if (message)
		event.terms = cm_get_terms(message);
	connection->cm->hooks.event(connection->owner, &event);
}

void cm_learn_peer(struct cm_connection *connection, const struct cm_message *message)
{
	connection->remote_id = message->sender_id;
	connection->remote_qpn = message->qpn;
	connection->send_psn = message->psn;
	connection->responder_resources = cm_at_most(message->initiator_depth, LIMIT_RD_ATOMIC);
	connection->initiator_depth = cm_at_most(message->responder_resources, LIMIT_RD_ATOMIC);
	connection->rnr_retry_count = message->rnr_retry_count;
	cm_index_add(&connection->cm->index, &connection->by_remote_qpn,
		     cm_key_of(&connection->target.path, CM_BY_REMOTE_QPN, message->qpn),
		     connection);
}

int cm_notify(struct cm_connection *connection)
{
	if (connection->state != CM_AWAIT_RTU)
		return connection->state == CM_CONNECTED ? -EISCONN : -EINVAL;
	cm_enter(connection, CM_CONNECTED);
	cm_report(connection, CM_EVENT_ESTABLISHED, 0, NULL);
	return 0;
}
