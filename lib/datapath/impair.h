/* SPDX-License-Identifier: BSD-3-Clause */
/* Fault injection: where a station's frames pass through its device's impairment. */
#pragma once

#include <stdbool.h>

#include "port/impair/impairer.h"

struct call;
struct device;
struct station;

/* Replaces the device's impairment. Returns 0 or a negative errno. */
int impair_device(struct device *device, const char *text, struct error *error);

/* Only while the workers are not running. */
void impair_close(struct device *device);

/* Sums over the workers. */
void impair_read_counters(struct device *device, uint64_t counters[IMPAIR_COUNTERS]);

/* ABI_IMPAIR */
void impair_serve(struct call *call);

/* The rest is for the station's worker, while `station->impaired`. */

/* Impairs what is new in the lane's queue to the port. Returns true if anything was. */
bool impair_outgoing(struct station *station);

/* Follows that, once the port has had its turn. Clears `impaired` when nothing is left to do. */
void impair_outgoing_settle(struct station *station);

/* A frame has been dropped from the queue to the port. */
void impair_dropped(struct station *station, uint32_t position);

/* Impairs the lane's queue to itself, as both transmitted and received. */
void impair_turning(struct station *station);

/* Takes the control thread's local frames out of a burst. Returns how many others are left. */
uint32_t impair_injected(struct station *station, struct rte_mbuf **frames, uint32_t count);

/* As impairer_pass(), for frames from the port. */
uint32_t impair_incoming(struct station *station, struct rte_mbuf **frames, uint32_t count,
			 uint32_t room);

/* When a frame that is held back is due, or UINT64_MAX. */
uint64_t impair_deadline(const struct station *station);
