/* SPDX-License-Identifier: BSD-3-Clause */
/* An event channel: a queue of events, and a socket that is readable while that is not empty. */
#pragma once

#include "control/cma/session.h"

struct cma_event {
	TAILQ_ENTRY(cma_event) on_channel;
	TAILQ_ENTRY(cma_event) on_id;
	struct cma_id *id;
	struct cma_id *child; /* for a connection request: the new id, while `id` is the listener */
	struct abi_cm_event event;
};

struct cma_channel {
	struct cma_session *session;
	LIST_ENTRY(cma_channel) link;
	struct cm_entry by_handle;
	int socket;
	int reader;	  /* a copy of the client's end */
	bool is_readable; /* The socket holds one byte. */
	TAILQ_HEAD(, cma_event) events;
	LIST_HEAD(, cma_id) ids;
};

int cma_cmd_create_channel(struct cma_request *req);

/* The channel must have no ids left. */
void cma_channel_free(struct cma_channel *channel);

void cma_channel_enqueue(struct cma_channel *channel, struct cma_event *queued);
void cma_channel_dequeue(struct cma_channel *channel, struct cma_event *queued);
