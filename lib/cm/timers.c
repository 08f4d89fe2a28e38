/* SPDX-License-Identifier: BSD-3-Clause */
/* Timeouts: retransmitting a message, giving up on it, and the MRA that extends the wait. */
#include "cm/connection.h"

/* Each try is lengthened once at most, so that a peer can't hold a connection for ever. */
void cm_on_mra(struct cm_connection *connection, const struct cm_arrival *arrival)
{
	const struct cm_message *mra = &arrival->message;
	const bool awaited = (connection->state == CM_AWAIT_REP && mra->subject == CM_ABOUT_REQ) ||
			     (connection->state == CM_AWAIT_RTU && mra->subject == CM_ABOUT_REP);

	if (!awaited) {
		arrival->cm->counters.rx_wrong_state++;
	} else if (connection->extended) {
		arrival->cm->counters.rx_duplicate++;
	} else {
		connection->extended = true;
		cm_timer_start(connection, arrival->now,
			       mra->service_timeout > connection->response_timeout
				       ? mra->service_timeout
				       : connection->response_timeout);
	}
}

static struct cm_connection *earliest(const struct cm *cm)
{
	struct cm_connection *found = NULL;

	for (unsigned int i = 0; i < CM_TIMEOUTS; i++) {
		struct cm_connection *first = TAILQ_FIRST(&cm->timers[i]);

		if (first && (!found || first->deadline < found->deadline))
			found = first;
	}
	return found;
}

uint64_t cm_deadline(const struct cm *cm)
{
	const struct cm_connection *connection = earliest(cm);

	return connection ? connection->deadline : CM_NEVER;
}

static void expire(struct cm_connection *connection, uint64_t now)
{
	struct cm_counters *counters = &connection->cm->counters;

	if (connection->state == CM_TIMEWAIT)
		cm_report(connection, CM_EVENT_TIMEWAIT_EXIT, 0, NULL);
	if (connection->state >= CM_TIMEWAIT) {
		cm_enter(connection, CM_IDLE);
	} else if (connection->retries < connection->max_retries) {
		counters->retries++;
		connection->retries++;
		cm_repeat(connection);
		cm_await_response(connection, now);
	} else {
		counters->timeouts++;
		cm_on_silence(connection, now);
	}
}

void cm_expire(struct cm *cm, uint64_t now)
{
	struct cm_connection *connection;

	while ((connection = earliest(cm)) && connection->deadline <= now)
		expire(connection, now);
}
