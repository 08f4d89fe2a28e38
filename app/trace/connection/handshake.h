/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's exchanges, from REQ to DREP. */
#pragma once

#include "cm/mad.h"
#include "trace/connection/flow.h"

enum side {
	SIDE_CLIENT,
	SIDE_SERVER,
	SIDE_COUNT
};

/* One message, and its repeats. */
struct sending {
	struct tally frames;
	uint64_t first_ns;
	uint64_t second_frame;
	uint64_t second_ns;
	uint64_t last_ns;
};

#define REFUSAL_QUOTE_MAX 64

struct refusal {
	uint64_t frame; /* 0 if there is none */
	enum side sender;
	enum cm_kind kind;
	uint32_t status;
	bool no_listener;
	char quote[REFUSAL_QUOTE_MAX + 1]; /* its private data, if that is a short line of ASCII */
};

struct handshake_key {
	struct ip_addr hosts[SIDE_COUNT];
	uint32_t client_id;
};

struct handshake {
	struct handshake_key key;
	STAILQ_ENTRY(handshake) link;
	uint64_t first_frame;
	bool has_request; /* which gives the next seven */
	uint64_t transaction;
	int port; /* of rdma_cm's listener, or -1 */
	uint32_t client_qpn;
	uint32_t client_psn;
	bool has_psn; /* which a cut REQ may lack */
	uint32_t mtu;
	uint8_t service;
	bool found_no_listener; /* at some time */
	struct refusal refusal;
	struct flow *flow; /* the client's, if REQ and REP were both seen */
	struct sending sent[SIDE_COUNT][CM_KIND_COUNT];
};

struct handshakes {
	void *tree;
	uint32_t count;
	STAILQ_HEAD(, handshake) all;
};

void handshakes_init(struct handshakes *handshakes);
void handshakes_free(struct handshakes *handshakes);

/* Takes a frame to QP 1. Returns false if there is no room for another exchange. */
bool handshakes_add(struct handshakes *handshakes, const struct trace_frame *frame,
		    struct flows *flows);

/* Reports messages that were refused, lost or never answered. */
void handshakes_finish(const struct handshakes *handshakes, const struct copies *copies,
		       struct findings *findings);

const char *handshake_outcome(const struct handshake *handshake);

static inline bool handshake_has(const struct handshake *handshake, enum cm_kind kind)
{
	return handshake->sent[SIDE_CLIENT][kind - CM_REQ].frames.count ||
	       handshake->sent[SIDE_SERVER][kind - CM_REQ].frames.count;
}

static inline struct finding_scope *handshake_scope(const struct handshake *handshake)
{
	return handshake->flow ? &handshake->flow->scope : NULL;
}
