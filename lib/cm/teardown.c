/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways in which a connection ends: refused, disconnected, unanswered, stale or closed. */
#include <errno.h>

#include "cm/connection.h"

/* Time-wait lasts for the ACK timeout, which is twice a packet's lifetime (12.9.8.4). */
#define TIMEWAIT_MIN 17 /* 0.5 s */

static void enter_timewait(struct cm_connection *connection, uint64_t now)
{
	const uint8_t timeout = connection->target.path.ack_timeout;

	cm_enter(connection, CM_TIMEWAIT);
	cm_timer_start(connection, now, timeout > TIMEWAIT_MIN ? timeout : TIMEWAIT_MIN);
}

static struct cm_message refusal(const struct cm_connection *connection, uint32_t reason)
{
	const bool datagram = cm_is_datagram(connection);
	struct cm_message message = cm_message_for(connection, datagram ? CM_SIDR_REP : CM_REJ);

	message.status = datagram ? CM_SIDR_REJECTED : reason;
	if (connection->state == CM_AWAIT_ACCEPT)
		message.subject = CM_ABOUT_REQ;
	else if (connection->state == CM_AWAIT_ESTABLISH)
		message.subject = CM_ABOUT_REP;
	else
		message.subject = CM_ABOUT_OTHER;
	/* We may not know the peer's ID yet, so it looks ours up under our GUID. */
	if (reason == CM_REJ_TIMEOUT) {
		message.info_len = CM_GUID_LEN;
		memcpy(message.info, message.guid, CM_GUID_LEN);
	}
	return message;
}

void cm_refuse(struct cm_connection *connection, uint64_t now, enum cm_reject_reason reason)
{
	const struct cm_message message = refusal(connection, reason);

	cm_conclude(connection, now, &message);
}

int cm_reject(struct cm_connection *connection, uint64_t now, const struct abi_cm_terms *terms)
{
	const bool pending = connection->state > CM_AWAIT_REP && connection->state < CM_CONNECTED;
	struct cm_message message = refusal(connection, terms->reason);

	if (!pending || !cm_put_terms(&message, terms))
		return -EINVAL;
	cm_conclude(connection, now, &message);
	return 0;
}

void cm_on_rej(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	if (connection->state == CM_AWAIT_DREP) {
		cm_on_drep(connection, arrival);
	} else if (connection->state > CM_CONNECTED) {
		arrival->cm->counters.rx_duplicate++;
	} else {
		cm_report(connection, CM_EVENT_REJECTED, (int)arrival->message.status,
			  &arrival->message);
		cm_enter(connection, CM_IDLE);
	}
}

int cm_disconnect(struct cm_connection *connection, uint64_t now)
{
	if (cm_is_datagram(connection))
		return -EINVAL;
	if (connection->state == CM_CONNECTED) {
		struct cm_message dreq = cm_message_for(connection, CM_DREQ);

		dreq.qpn = connection->remote_qpn;
		cm_ask(connection, now, &dreq, CM_AWAIT_DREP);
	} else if (connection->state == CM_AWAIT_DISCONNECT) {
		const struct cm_message drep = cm_message_for(connection, CM_DREP);

		cm_send(connection, &drep);
		enter_timewait(connection, now);
	}
	return 0;
}

void cm_on_dreq(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	struct cm_counters *counters = &arrival->cm->counters;

	if (arrival->message.qpn != connection->local_qpn) {
		counters->rx_unknown_id++;
		return;
	}
	/* The RTU was lost, but only a connected peer disconnects. */
	if (connection->state == CM_AWAIT_RTU)
		cm_notify(connection);

	switch (connection->state) {
	case CM_AWAIT_ESTABLISH:
	case CM_CONNECTED:
		/* The DREP waits until the owner has stopped its QP. */
		connection->transaction = arrival->message.transaction;
		cm_enter(connection, CM_AWAIT_DISCONNECT);
		cm_report(connection, CM_EVENT_DISCONNECTED, 0, NULL);
		break;
	case CM_AWAIT_DREP:
		/* The two DREQs crossed, and each serves as the other's answer. */
		cm_respond(arrival, (struct cm_message){.kind = CM_DREP});
		cm_on_drep(connection, arrival);
		break;
	case CM_AWAIT_DISCONNECT:
		counters->rx_duplicate++;
		break;
	case CM_TIMEWAIT:
	case CM_CONCLUDED:
	case CM_IDLE:
		counters->rx_duplicate++;
		cm_respond(arrival, (struct cm_message){.kind = CM_DREP});
		break;
	default:
		counters->rx_wrong_state++;
	}
}

void cm_on_drep(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	if (connection->state == CM_AWAIT_DREP) {
		cm_report(connection, CM_EVENT_DISCONNECTED, 0, NULL);
		enter_timewait(connection, arrival->now);
	} else if (connection->state >= CM_TIMEWAIT) {
		arrival->cm->counters.rx_duplicate++;
	} else {
		arrival->cm->counters.rx_wrong_state++;
	}
}

static void give_up(struct cm_connection *connection, uint64_t now)
{
	if (cm_is_datagram(connection))
		cm_enter(connection, CM_IDLE);
	else
		cm_refuse(connection, now, CM_REJ_TIMEOUT);
}

void cm_on_silence(struct cm_connection *connection, uint64_t now)
{
	if (connection->state == CM_AWAIT_DREP) {
		cm_report(connection, CM_EVENT_DISCONNECTED, -ETIMEDOUT, NULL);
		enter_timewait(connection, now);
	} else {
		cm_report(connection, CM_EVENT_UNREACHABLE, -ETIMEDOUT, NULL);
		give_up(connection, now);
	}
}

/* 12.9.8.3.1 */
bool cm_end_stale(const struct cm_arrival *arrival)
{
	struct cm_connection *stale =
		cm_index_find(&arrival->cm->index,
			      cm_key_of(arrival->origin, CM_BY_REMOTE_QPN, arrival->message.qpn));

	if (!stale)
		return false;
	arrival->cm->counters.rx_stale++;
	cm_disconnect(stale, arrival->now);
	return true;
}

void cm_close(struct cm_connection *connection, uint64_t now)
{
	cm_claim(connection);
	connection->owner = NULL;
	if (connection->state == CM_IDLE)
		cm_connection_free(connection);
	else if (connection->state == CM_AWAIT_REP)
		give_up(connection, now);
	else if (connection->state < CM_CONNECTED)
		cm_refuse(connection, now, CM_REJ_CONSUMER);
	else
		cm_disconnect(connection, now);
}
