/* SPDX-License-Identifier: BSD-3-Clause */
/* From a MAD to the connection that it is for. */
#include "cm/connection.h"

/* A connection is found under its peer's address, so no other host's message can reach it. */
static struct cm_connection *find_connection(const struct cm_arrival *arrival)
{
	const struct cm_message *message = &arrival->message;
	const struct cm_index *index = &arrival->cm->index;

	/* A requester that gives up before our REP knows only its own ID. */
	if (message->kind == CM_REJ && !message->receiver_id)
		return cm_index_find(
			index, cm_key_of(arrival->origin, CM_BY_REMOTE_ID, message->sender_id));

	struct cm_connection *connection = cm_index_find(
		index, cm_key_of(arrival->origin, CM_BY_LOCAL_ID, message->receiver_id));

	if (!connection || cm_is_datagram(connection) != (message->kind == CM_SIDR_REP))
		return NULL;
	if (connection->remote_id && connection->remote_id != message->sender_id)
		return NULL;
	return connection;
}

/* The sender has a connection that we have forgotten. A response saves it the timeout. */
static void on_unknown(const struct cm_arrival *arrival)
{
	arrival->cm->counters.rx_unknown_id++;
	if (arrival->message.kind == CM_DREQ)
		cm_respond(arrival, (struct cm_message){.kind = CM_DREP});
	else if (arrival->message.kind == CM_REP)
		cm_respond(arrival, (struct cm_message){.kind = CM_REJ,
							.subject = CM_ABOUT_REP,
							.status = CM_REJ_INVALID_COMM_ID});
}

static void dispatch(const struct cm_arrival *arrival)
{
	static void (*const handlers[])(struct cm_connection *, const struct cm_arrival *) = {
		[CM_MRA] = cm_on_mra,		[CM_REJ] = cm_on_rej,	[CM_REP] = cm_on_rep,
		[CM_RTU] = cm_on_rtu,		[CM_DREQ] = cm_on_dreq, [CM_DREP] = cm_on_drep,
		[CM_SIDR_REP] = cm_on_sidr_rep,
	};
	const enum cm_kind kind = arrival->message.kind;

	if (cm_kind_is_request(kind)) {
		cm_on_request(arrival);
		return;
	}

	struct cm_connection *connection = find_connection(arrival);

	if (!connection)
		on_unknown(arrival);
	else if (kind != CM_REJ || !cm_try_again(connection, arrival))
		handlers[kind](connection, arrival);
}

void cm_receive(struct cm *cm, uint64_t now, const struct cm_path *origin, const uint8_t *mad,
		size_t len)
{
	struct cm_arrival arrival = {.cm = cm, .now = now, .origin = origin};
	uint64_t *const drops[] = {
		[CM_PARSE_BAD_LENGTH] = &cm->counters.rx_bad_length,
		[CM_PARSE_OTHER_CLASS] = &cm->counters.rx_other_class,
		[CM_PARSE_BAD_VERSION] = &cm->counters.rx_bad_version,
		[CM_PARSE_UNKNOWN_KIND] = &cm->counters.rx_unknown_kind,
	};
	const enum cm_parse_result result = cm_parse(&arrival.message, mad, len);

	cm->counters.rx_messages++;
	if (result == CM_PARSE_OK)
		dispatch(&arrival);
	else
		++*drops[result];
}
