/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Congestion control by CNPs, beside the window of cwnd.h. An algorithm turns events into a rate,
 * and the pacer holds the QP to it. A QP that has had no notification is not paced, and never calls
 * its algorithm.
 */
#pragma once

#include "transport/core/context.h"

#define CNP_INTERVAL_DEFAULT_NS 50000

struct dcqcn {
	uint64_t target; /* the rate before the last cut, which it climbs back to */
	uint64_t alpha_at;
	uint64_t increase_at;
	uint32_t alpha; /* how congested the path seems, out of ALPHA_ONE */
	uint32_t stage; /* increases since the last cut */
};

struct congestion {
	uint64_t rate;	  /* bits a second; 0 while not paced */
	uint64_t send_at; /* when the next packet is due */
	uint64_t wake_at; /* `send_at` while the QP waits for it, else 0 */
	uint64_t next_cnp_at;
	bool cnp_due;
	struct dcqcn dcqcn;
};

/* Each function may change `rate`. Neither is called on a timer: they catch up with `now`. */
struct congestion_algorithm {
	const char *name;
	void (*notified)(struct congestion *congestion, uint64_t now, uint64_t line_rate);
	void (*sending)(struct congestion *congestion, uint64_t now, uint64_t line_rate);
};

extern const struct congestion_algorithm congestion_dcqcn;

/* A CNP has arrived. */
void congestion_notified(struct congestion *congestion, const struct transport *transport);

/* How many of `budget` full packets a paced QP may send now. Charge it for what it then sends. */
uint32_t pacer_allowance(struct congestion *congestion, const struct transport *transport,
			 uint32_t mtu, uint32_t budget);
void pacer_charge(struct congestion *congestion, uint64_t bytes);
