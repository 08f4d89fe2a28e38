/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves a connected QP to the worker that its packets reach. A NIC's RSS, like the kernel's, hashes
 * a source port that the peer chooses, so that worker is known only once packets come.
 *
 * The owner asks for the move, and the control thread makes it while both workers are between
 * rounds.
 */
#pragma once

#include "datapath/port_queue.h"

struct event_base;

/* How much of DPDK's memory migration_open() takes. */
size_t migration_memory(void);

/*
 * Sets `device->migration`, unless some worker has no queue of the port: all QPs would leave that
 * one. `asked` runs in the event loop, and must see to migration_run(). Returns 0 or -ENOMEM, and
 * migration_close() is due either way.
 */
int migration_open(struct dp_device *device, struct event_base *events, void (*asked)(void *arg),
		   void *arg);
void migration_close(struct dp_device *device);

/* For the control thread: makes some of the moves that were asked for. It calls workers. */
void migration_run(struct dp_device *device);

/* For the QP's owner: a packet has come by this queue, which is not its own or not the last one's.
 */
void migration_note(struct dp_qp *dqp, const struct packet *packet, unsigned int queue);
