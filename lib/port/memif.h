/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two halves of the memif port share: memif.c moves frames, memif_link.c keeps the link.
 */
#pragma once

#include "port/memif_meet.h"

/* The driver corrupts frames that span its buffers, so each holds the largest. */
#define MEMIF_BUFFER_SIZE 4352U

/* In memory that both ends map. A sender that finds a flag set clears it and signals the eventfd.
 */
struct memif_sleepers {
	struct {
		alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t asleep;
	} queues[PORT_QUEUES_MAX];
};

struct memif {
	/* Workers touch the rings and the peer's half only while this is not 0. */
	_Atomic unsigned int peer_queues;
	struct memif_sleepers *sleepers, *peer_sleepers;
	struct meet_message peer_hello; /* holds the peer's eventfds */
	struct {
		alignas(RTE_CACHE_LINE_SIZE) unsigned int first_ring;
	} turns[PORT_QUEUES_MAX];

	struct meeting meeting;
	int sleepers_fd;
	int side;
	int control; /* to our own driver */
	bool sent_ready;
	struct event *waiting;	/* for the listener, the side socket, or the next try */
	struct event *relaying; /* for the control socket */
};

/* Maps an end's flags, or returns NULL. */
struct memif_sleepers *memif_map_sleepers(int fd);

/* Takes a role and, if the peer is there, waits a moment for the link. */
int memif_link_start(struct port *port, struct error *error);
void memif_link_stop(struct port *port);
