/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Playing one end of a CM exchange. Each recorded message of ours stands for a call that the
 * program made, which is made again, and the message that the connection manager then sends is
 * compared.
 */
#pragma once

#include "playback/compare.h"
#include "playback/host.h"

#define CM_KINDS (CM_SIDR_REP + 1)

struct as_manager {
	struct role role;
	struct host *host;
	const struct conversation *conversation;
	uint8_t end;
	struct cm_listener listener;
	bool listens;
	struct cm_connection *connection;

	uint32_t randoms[4]; /* the recorded host's random numbers */
	unsigned int randoms_used;
	struct record *emitted[CM_KINDS]; /* our latest of each kind */
	unsigned int sent[CM_KINDS];
	unsigned int recorded[CM_KINDS];
	unsigned int received[CM_KINDS];
	bool unanswered;	   /* the last message of the exchange was ours */
	bool had_event;		   /* of the latest message, by an event */
	struct abi_cm_terms terms; /* in that event */
};

/* Returns 0 or -ENOMEM. Close it either way. */
int as_manager_open(struct as_manager *manager, struct host *host,
		    const struct conversation *conversation, uint8_t end, struct verdict *verdict);
void as_manager_close(struct as_manager *manager);

/* The capture's next frame is a message of ours, or the peer's. */
void as_manager_expect(struct as_manager *manager, const struct record *recorded);
void as_manager_deliver(struct as_manager *manager, const struct record *recorded);

void as_manager_sent(struct as_manager *manager, const struct record *ours);
