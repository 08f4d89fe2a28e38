/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The InfiniBand connection manager of one device (IBTA volume 1, chapter 12).
 *
 * It does no I/O and reads no clock. `now` is in nanoseconds and never goes back; after any call,
 * cm_deadline() says when cm_expire() is due. It tells how QPs should be set, and moves none.
 * Calls that return int give 0 or a negative errno: -EINVAL in the wrong state, or for more private
 * data than the message holds.
 */
#pragma once

#include <stdbool.h>

#include "abi/cm.h"
#include "cm/counters.h"
#include "cm/mad.h"

#define CM_NEVER UINT64_MAX

struct cm;
struct cm_connection;

struct cm_path {
	struct ip_addr local;
	struct abi_address remote;
	uint8_t mtu; /* enum ibv_mtu */
	uint8_t ack_timeout;
};

/* What a requester asks for. With IBV_QPT_UD it only looks up a QP number (SIDR). */
struct cm_target {
	struct cm_path path;
	uint64_t service_id;
	enum ibv_qp_type qp_type;
};

/* Belongs to the caller, and must outlive its unclaimed connections. */
struct cm_listener {
	void *owner;
	uint32_t backlog;
	uint32_t waiting; /* requests not yet claimed; those past the backlog are dropped */
};

enum cm_event_type {
	CM_EVENT_REPLY,	      /* the peer accepts: ready the QP, then cm_establish() */
	CM_EVENT_ESTABLISHED, /* at the end that accepted */
	CM_EVENT_REJECTED,
	CM_EVENT_UNREACHABLE,
	CM_EVENT_RESOLVED, /* a datagram service has answered, or refused */
	CM_EVENT_DISCONNECTED,
	CM_EVENT_TIMEWAIT_EXIT, /* the QP may be used again */
};

struct cm_event {
	enum cm_event_type type;
	int status; /* -ETIMEDOUT, enum cm_reject_reason or enum cm_sidr_status */
	struct abi_cm_terms terms;
};

/* A hook may read a connection, but must call nothing that changes the manager. */
struct cm_hooks {
	void *arg;
	uint32_t (*random)(void *arg);
	void (*send)(void *arg, const struct abi_address *to, const uint8_t mad[CM_MAD_LEN]);
	struct cm_listener *(*find_listener)(void *arg, const struct cm_target *target,
					     const struct abi_cm_terms *terms);
	/* Returns the new connection's owner, or NULL to drop the request. */
	void *(*requested)(void *arg, struct cm_listener *listener,
			   struct cm_connection *connection, const struct abi_cm_terms *terms);
	void (*event)(void *owner, const struct cm_event *event);
};

/* Returns NULL when out of memory. */
struct cm *cm_create(const struct cm_hooks *hooks, const uint8_t guid[CM_GUID_LEN]);

/* Every connection must have been closed. Those that still wind down are forgotten. */
void cm_destroy(struct cm *cm);

/* `origin` leads back to the sender, and holds the port's MTU. */
void cm_receive(struct cm *cm, uint64_t now, const struct cm_path *origin, const uint8_t *mad,
		size_t len);

uint64_t cm_deadline(const struct cm *cm);
void cm_expire(struct cm *cm, uint64_t now);

const struct cm_counters *cm_counters(const struct cm *cm);

/* Includes those that are closed and still wind down. */
size_t cm_connection_count(const struct cm *cm);

/* If the peer's MTU is smaller, it asks again with that one. */
int cm_connect(struct cm *cm, uint64_t now, const struct cm_target *target,
	       const struct abi_cm_terms *terms, void *owner, struct cm_connection **connection);

/* Answers CM_EVENT_REPLY. */
int cm_establish(struct cm_connection *connection);

/* The program has seen the request, which leaves its listener's backlog. */
void cm_claim(struct cm_connection *connection);

int cm_accept(struct cm_connection *connection, uint64_t now, const struct abi_cm_terms *terms);

/* Refuses a request or a reply, with the reason and the private data in `terms`. */
int cm_reject(struct cm_connection *connection, uint64_t now, const struct abi_cm_terms *terms);

/* Data has arrived before the RTU, which proves as much. -EISCONN if the RTU has come. */
int cm_notify(struct cm_connection *connection);

/* Starts a disconnection, or completes the peer's. Harmless once that is under way. */
int cm_disconnect(struct cm_connection *connection, uint64_t now);

/* The owner lets go, in any state, and hears no more. The peer is told. */
void cm_close(struct cm_connection *connection, uint64_t now);

const struct cm_target *cm_target_of(const struct cm_connection *connection);

/* How to move a connected QP to INIT, RTR or RTS. `connection` may be NULL for INIT. */
int cm_qp_attr(const struct cm_connection *connection, enum ibv_qp_state state,
	       struct abi_modify *modify);

struct ibv_ah_attr cm_ah_attr(const struct abi_address *address);
