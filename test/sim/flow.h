/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A random run of requests from one endpoint to another, and the judge of all that comes of it.
 *
 * Every request has memory of its own at both ends. Whenever a buffer is handed back, its bytes are
 * checked and then overwritten, so a late read shows as wrong data and a second write shows at the
 * end, when all memory but that of failed requests must be untouched.
 */
#pragma once

#include "sim/node.h"

#define FLOW_DEPTH 16
#define FLOW_REQUESTS 40

struct flow_request {
	enum ibv_wr_opcode opcode;
	uint8_t flags;
	uint32_t len;
	size_t place;	   /* in both buffers */
	uint64_t original; /* that an atomic must find */
	uint64_t operand;
	uint64_t compare;
	bool arrived; /* its data has been checked at its destination */
};

struct flow {
	struct endpoint *from;
	struct endpoint *to;
	struct buffer *local;
	struct buffer *remote;
	uint64_t random;
	uint64_t salt;
	bool may_fail; /* something has been done to it that excuses errors */
	bool may_lose; /* UC and UD: the network may lose or repeat messages */
	bool failed;   /* a request has completed with an error */
	bool receive_failed;
	double receive_eagerness; /* the chance of posting a receive at each look */
	unsigned int count;
	unsigned int posted;
	unsigned int completed;
	unsigned int receives_posted; /* up to this request */
	unsigned int received;	      /* likewise */
	unsigned int receives_outstanding;
	uint64_t counter; /* the atomics' target, after them all */
	struct flow_request requests[FLOW_REQUESTS];
};

void flow_init(struct flow *flow, struct endpoint *from, struct endpoint *to, uint32_t mtu,
	       uint64_t seed);

/* Plays both programs for a moment: polls, checks and posts. */
void flow_run(struct flow *flow);

/* True while one of the programs has something left to post. */
bool flow_wants_to_post(const struct flow *flow);

bool flow_is_done(const struct flow *flow);

/* Once the network is quiet: makes the last checks. */
void flow_finish(struct flow *flow);

/* After its nodes have been destroyed. */
void flow_fini(struct flow *flow);
