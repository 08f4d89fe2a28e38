/* SPDX-License-Identifier: BSD-3-Clause */
/* Fault injection: where a port queue's frames pass through its device's impairment. */
#pragma once

#include <stdbool.h>

#include "port/impair/impairer.h"

struct call;
struct device;
struct port_queue;

/* Replaces the device's impairment. Returns 0 or a negative errno. */
int impair_device(struct device *device, const char *text, struct error *error);

/* Only while the workers are not running. */
void impair_close(struct device *device);

/* Sums over the workers. */
void impair_read_counters(struct device *device, uint64_t counters[IMPAIR_COUNTERS]);

/* ABI_IMPAIR */
void impair_serve(struct call *call);

/* The rest is for the port queue's worker, while `pq->impaired`. */

/* Impairs what is new in the context's queue to the port. Returns true if anything was. */
bool impair_outgoing(struct port_queue *pq);

/* Follows that, once the port has had its turn. Clears `impaired` when nothing is left to do. */
void impair_outgoing_settle(struct port_queue *pq);

/* A frame has been dropped from the queue to the port. */
void impair_dropped(struct port_queue *pq, uint32_t position);

/* Impairs the context's queue to itself, as both transmitted and received. */
void impair_turning(struct port_queue *pq);

/* Takes the control thread's local frames out of a burst. Returns how many others are left. */
uint32_t impair_injected(struct port_queue *pq, struct rte_mbuf **frames, uint32_t count);

/* As impairer_pass(), for frames from the port. */
uint32_t impair_incoming(struct port_queue *pq, struct rte_mbuf **frames, uint32_t count,
			 uint32_t room);

/* When a frame that is held back is due, or UINT64_MAX. */
uint64_t impair_deadline(const struct port_queue *pq);
