/* SPDX-License-Identifier: BSD-3-Clause */
/* One client's doorbell, as one worker watches it. */
#pragma once

#include <sys/queue.h>

#include "abi/doorbell.h"

struct client;
struct port_queue;

struct doorbell {
	LIST_ENTRY(doorbell) link;
	struct abi_doorbell *shared;
	uint32_t index;
	int wake_fd;
	bool borrows; /* the client's core */
	const struct client *client;
	struct port_queue *pq;
	uint64_t bursts_when_rung; /* the port queue's */
	uint64_t moved_at;	   /* when the worker last went to the client's core */
	uint64_t loan_ends;	   /* 0 while the client has not lent its core */
};

/* Schedules the QPs that have rung, and minds a loan. Returns true if there was anything new. */
bool doorbell_poll(struct doorbell *doorbell, uint64_t now);

/* Asks the client to lend its core, if the worker may need it. */
void doorbell_invite_loans(struct doorbell *doorbell);
