/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of lib/cm share. Each file calls only those that are listed before it. */
#pragma once

#include <sys/queue.h>

#include "cm/cm.h"
#include "cm/index.h"

/* Timeouts, as exponents. The first three are what Linux asks for and grants. */
#define CM_RESPONSE_TIMEOUT 20 /* 4.3 s */
#define CM_SERVICE_TIMEOUT 24  /* 69 s: what an MRA asks for, and the most that we grant one */
#define CM_RETRIES 15
#define CM_TIMEOUTS (CM_SERVICE_TIMEOUT + 1)

/* Each state is named for what it awaits. */
enum cm_state {
	CM_AWAIT_REP,	    /* or a SIDR_REP */
	CM_AWAIT_ESTABLISH, /* the owner has the REP */
	CM_AWAIT_ACCEPT,    /* the owner has the REQ or SIDR_REQ */
	CM_AWAIT_RTU,
	CM_CONNECTED,
	CM_AWAIT_DREP,
	CM_AWAIT_DISCONNECT, /* the owner has the DREQ */
	CM_TIMEWAIT,	     /* for the last packets to leave the network */
	CM_CONCLUDED,	     /* for duplicates, to give each the same final response */
	CM_IDLE,	     /* only cm_close() */
};

enum cm_key_space {
	CM_BY_LOCAL_ID,
	CM_BY_REMOTE_ID,
	CM_BY_SIDR_ID,
	CM_BY_REMOTE_QPN,
};

struct cm_connection {
	struct cm *cm;
	void *owner;		      /* NULL once closed */
	struct cm_listener *listener; /* until claimed */
	enum cm_state state;
	struct cm_target target;

	uint64_t transaction;
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t local_qpn;
	uint32_t remote_qpn;
	uint32_t send_psn;
	uint32_t receive_psn;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t retry_count;
	uint8_t rnr_retry_count;

	uint8_t response_timeout;
	uint8_t max_retries;
	uint8_t retries;
	bool extended;		  /* an MRA has lengthened the present wait */
	uint8_t last[CM_MAD_LEN]; /* the message that may need repeating */

	struct cm_timers *timers; /* the list that it is on, or NULL */
	uint64_t deadline;
	TAILQ_ENTRY(cm_connection) timer_link;
	struct cm_entry by_local_id;
	struct cm_entry by_remote_id;
	struct cm_entry by_remote_qpn;
};

struct cm {
	struct cm_hooks hooks;
	uint8_t guid[CM_GUID_LEN];
	struct cm_index index;
	/* A list for each length of wait. Time only advances, so appending keeps each in order. */
	TAILQ_HEAD(cm_timers, cm_connection) timers[CM_TIMEOUTS];
	size_t connections;
	struct cm_counters counters;
};

/* A message as it arrived. */
struct cm_arrival {
	struct cm *cm;
	uint64_t now;
	const struct cm_path *origin;
	struct cm_message message;
};

static inline uint8_t cm_at_most(uint32_t value, uint8_t limit)
{
	return value < limit ? (uint8_t)value : limit;
}

static inline bool cm_is_datagram(const struct cm_connection *connection)
{
	return connection->target.qp_type == IBV_QPT_UD;
}

static inline struct cm_key cm_key_of(const struct cm_path *path, enum cm_key_space space,
				      uint32_t number)
{
	return (struct cm_key){ip_from_gid(path->remote.dgid), space, number};
}

/* connection.c */

/* Returns NULL when out of memory or past the limit. */
struct cm_connection *cm_connection_new(struct cm *cm, const struct cm_target *target);
void cm_connection_free(struct cm_connection *connection);
void cm_choose_local_id(struct cm_connection *connection);
void cm_timer_start(struct cm_connection *connection, uint64_t now, uint8_t timeout);
void cm_timer_stop(struct cm_connection *connection);

/* Stops the timer. A closed connection that enters CM_IDLE is freed. */
void cm_enter(struct cm_connection *connection, enum cm_state state);

/* `message` may be NULL. */
void cm_report(struct cm_connection *connection, enum cm_event_type type, int status,
	       const struct cm_message *message);

/* Learns the peer's QP from its REQ or REP. */
void cm_learn_peer(struct cm_connection *connection, const struct cm_message *message);

/* message.c */

/* An empty message between the connection's two ends. */
struct cm_message cm_message_for(const struct cm_connection *connection, enum cm_kind kind);

/* Returns false if the private data does not fit. */
bool cm_put_terms(struct cm_message *message, const struct abi_cm_terms *terms);
struct abi_cm_terms cm_get_terms(const struct cm_message *message);

/* Sends a message and keeps it for cm_repeat(). */
void cm_send(struct cm_connection *connection, const struct cm_message *message);
void cm_repeat(struct cm_connection *connection);

/* Responds without a connection. The IDs and the transaction are filled in. */
void cm_respond(const struct cm_arrival *arrival, struct cm_message answer);

/* Starts the timer for the message that was last sent. */
void cm_await_response(struct cm_connection *connection, uint64_t now);

/* Sends a message, and repeats it until the connection leaves `state`. */
void cm_ask(struct cm_connection *connection, uint64_t now, const struct cm_message *message,
	    enum cm_state state);

/* Sends a final message, and lingers to repeat it if it is lost. */
void cm_conclude(struct cm_connection *connection, uint64_t now, const struct cm_message *message);

/* teardown.c */

void cm_on_rej(struct cm_connection *connection, const struct cm_arrival *arrival);
void cm_on_dreq(struct cm_connection *connection, const struct cm_arrival *arrival);
void cm_on_drep(struct cm_connection *connection, const struct cm_arrival *arrival);
void cm_on_silence(struct cm_connection *connection, uint64_t now);

/* Disconnects any stale connection that still has the QP of this REQ or REP. True if one did. */
bool cm_end_stale(const struct cm_arrival *arrival);

void cm_refuse(struct cm_connection *connection, uint64_t now, enum cm_reject_reason reason);

/* active.c */

void cm_on_rep(struct cm_connection *connection, const struct cm_arrival *arrival);
void cm_on_sidr_rep(struct cm_connection *connection, const struct cm_arrival *arrival);

/* Returns false if a REJ is final. */
bool cm_try_again(struct cm_connection *connection, const struct cm_arrival *arrival);

/* passive.c */

void cm_on_request(const struct cm_arrival *arrival);
void cm_on_rtu(struct cm_connection *connection, const struct cm_arrival *arrival);

/* timers.c */

void cm_on_mra(struct cm_connection *connection, const struct cm_arrival *arrival);
