/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A wrapper that impairs a queue's frames. It is on the port only while it has rules or holds
 * frames, but its counters last until it is destroyed.
 */
#pragma once

#include "port/impair/impairer.h"

struct impair_queue;
struct port;

/* `copies` is a pool of mbufs that can hold any frame whole. Returns NULL when out of memory. */
struct impair_queue *impair_queue_create(struct port *port, unsigned int queue,
					 struct rte_mempool *copies);

/* Only when no worker will use the port again. */
void impair_queue_destroy(struct impair_queue *self);

/* For the queue's worker. As impairer_set(). */
void impair_queue_set(struct impair_queue *self, struct impairment *impairment);

/* From any thread. */
void impair_queue_add_counters(const struct impair_queue *self, uint64_t sums[IMPAIR_COUNTERS]);
