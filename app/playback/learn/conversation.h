/* SPDX-License-Identifier: BSD-3-Clause */
/* Sorts a capture into conversations: what passed between two QPs, with their CM exchange. */
#pragma once

#include "playback/learn/stream.h"

#define CONVERSATIONS_MAX 16384

struct end {
	struct ip_addr address;
	uint8_t mac[MAC_LEN];
	uint32_t qpn; /* 0 if no frame names it */
};

/* Of UD it is all that one QP sent, wherever to, and `ends[1]` is only the first receiver. */
struct conversation {
	enum ibv_qp_type type;
	struct end ends[2];    /* with a CM exchange, the first is the one that asked */
	struct records script; /* which does not own its records */
	const struct record *opening;
	const struct cm_message *request; /* REQ or SIDR_REQ, or NULL */
	const struct record *reply;	  /* the first REP, or NULL */
	const struct record *no_listener; /* the last answer that says so, or NULL */
	const struct record *decision;	  /* a listener's first answer, or NULL */
	uint32_t mtu;
	struct stream streams[2];
	const char *obstacle; /* why it can't be played back, or NULL */
};

struct conversations {
	struct conversation *at;
	size_t count;
	uint64_t orphans; /* CM messages whose request came before the capture */
};

/* Returns 0, -ENOMEM, or -E2BIG past CONVERSATIONS_MAX. */
int conversations_find(struct conversations *all, const struct records *frames);
void conversations_free(struct conversations *all);

/* Learns the MTU, the streams, the order and the losses, or the obstacle. Returns 0 or -ENOMEM. */
int conversation_learn(struct conversation *conversation);

/* The first message of this kind from that end, or NULL. */
const struct record *conversation_cm(const struct conversation *conversation, uint8_t from,
				     enum cm_kind kind);

static inline bool conversation_is_datagrams(const struct conversation *conversation)
{
	return conversation->type == IBV_QPT_UD && !conversation->request;
}
