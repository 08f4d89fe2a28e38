/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects behind <uroce/uroce.h>, and the extra calls that active messages need. */
#pragma once

#include "api/uroce/uroce.h"
#include "client/connection/cm.h"
#include "client/events.h"
#include "client/region.h"
#include "client/srq.h"

#define NATIVE_BURST 32

/* The type of the event that native_start_ticks() asks for. */
#define NATIVE_TICK 0

#define NATIVE_RESERVED_IS_ZERO(object) \
	native_is_zero((object)->reserved, sizeof((object)->reserved))

enum native_state {
	NATIVE_CALLING,	   /* awaits the program's answer, and has no QP yet */
	NATIVE_CONNECTING, /* awaits the route, then the peer's answer */
	NATIVE_ACCEPTED,   /* awaits the peer's confirmation, or its first message */
	NATIVE_CONNECTED,
	NATIVE_DRAINING, /* awaits the completion of the marker, the last request of its QP */
	NATIVE_CLOSED,
};

struct uroce_conn {
	struct uroce *uroce;
	struct client_qp *qp;
	enum native_state state;
	int status; /* why it ends */
	bool marker_seen;
	void *context;
	struct uroce_listener *listener; /* never dereferenced, since it may have gone */

	uint32_t id;	     /* in the connection manager; 0 for none */
	uint32_t cq_entries; /* its share of the CQ */
	uint32_t receives;   /* whose events are yet to come */
	union abi_cm_address peer;
	struct abi_cm_terms terms; /* ours */
	uint8_t greeting[UROCE_GREETING_SIZE];

	uint8_t pending_events; /* events to give: bit N is the type UROCE_CALLING + N */
	STAILQ_ENTRY(uroce_conn) with_events;
	LIST_ENTRY(uroce_conn) link;
};

struct uroce_listener {
	struct uroce *uroce;
	uint32_t id;
	LIST_ENTRY(uroce_listener) link;
};

struct uroce_region {
	struct client_mr *mr;
	LIST_ENTRY(uroce_region) link;
};

struct uroce {
	struct client_context *context;
	struct client_pd *pd;
	struct client_channel *channel;
	struct client_cq *cq;
	struct client_srq *srq; /* if there is one, all connections receive through it */
	uint32_t cq_entries;	/* that can be outstanding at once */
	char device[ABI_NAME_MAX];

	bool has_cm;
	struct client_connection cm;
	uint32_t cm_channel;
	int cm_fd;
	int tick_fd;
	int epoll_fd;
	int64_t checked_at; /* when the descriptors were last looked at; 0 if they must be now */
	bool ticked;

	/* Completions that were taken from the CQ, but are not yet events. */
	int next, taken;
	struct ibv_wc wc[NATIVE_BURST];
	struct client_wc_extra extra[NATIVE_BURST];

	STAILQ_HEAD(, uroce_conn) with_events;
	LIST_HEAD(, uroce_conn) conns;
	LIST_HEAD(, uroce_conn) closed; /* to be freed by the next poll */
	LIST_HEAD(, uroce_listener) listeners;
	LIST_HEAD(, uroce_region) regions;
};

static inline bool native_is_zero(const void *bytes, size_t size)
{
	static const uint8_t zeros[64];

	return memcmp(bytes, zeros, size) == 0;
}

/* Makes room in the CQ for `count` more outstanding requests. */
int native_reserve_completions(struct uroce *uroce, uint32_t count);

/* Later connections take their RECEIVEs from one queue. */
int native_share_receives(struct uroce *uroce, uint32_t depth);
int native_post_shared(struct uroce *uroce, const struct uroce_request *receive);

int native_start_ticks(struct uroce *uroce, unsigned int seconds);

/* Whether the range lies in a region of `uroce` that has the rights (enum uroce_access). */
bool native_region_covers(const struct uroce *uroce, const struct uroce_region *region,
			  const void *buffer, size_t length, unsigned int access);

/* Acts on one event of the connection manager. */
int native_serve_cm(struct uroce *uroce);

void native_conn_notify(struct uroce_conn *conn, enum uroce_type type);
void native_conn_established(struct uroce_conn *conn);

/* Drains the QP, which leads to UROCE_CLOSED. Only the first call counts. */
void native_conn_end(struct uroce_conn *conn, int status);
void native_conn_free(struct uroce_conn *conn);
