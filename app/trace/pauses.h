/* SPDX-License-Identifier: BSD-3-Clause */
/* Who paused which priority and for how long: PFC (802.1Qbb) and pause frames (802.3x). */
#pragma once

#include "trace/connection/flow.h"
#include "trace/timeline.h"

#define PRIORITIES 8
/* Stands for a pause frame's, which are all. */
#define PRIORITY_ALL PRIORITIES
#define PAUSES_REMEMBERED 32

/* From a frame that asks for one, through any that renew it, until it is lifted or runs out. */
struct pause {
	uint64_t start_ns;
	uint64_t end_ns; /* while it is open, when it would run out */
	uint64_t frame;
};

/* One station's pauses of one priority. */
struct pauser {
	struct station *station;
	uint8_t priority;
	STAILQ_ENTRY(pauser) link;
	TAILQ_ENTRY(pauser) recency;

	uint64_t frames;
	uint64_t count;
	uint64_t expired; /* were never lifted, so that their length depends on `link_bps` */
	uint64_t link_bps;
	uint64_t total_ns;
	struct pause longest;
	bool never_ends;
	struct timeline timeline;

	struct pause latest[PAUSES_REMEMBERED]; /* a ring, by `count` */
	bool is_open;
	uint64_t renewed_ns;
	uint64_t limit_ns;   /* past which it has run out at any speed */
	uint64_t resumed_ns; /* when traffic came again since it was renewed, or 0 */
};

struct station {
	uint64_t mac;
	bool sends_roce;
	bool has_address;
	struct ip_addr address;
	struct pauser *pausers[PRIORITY_ALL + 1];
};

struct pauses {
	void *stations;
	unsigned int pauser_count;
	struct tally untracked;
	STAILQ_HEAD(, pauser) all;
	TAILQ_HEAD(, pauser) by_recency;
};

void pauses_init(struct pauses *pauses);
void pauses_free(struct pauses *pauses);

/* Takes a MAC control frame. */
void pauses_add(struct pauses *pauses, const struct trace_frame *frame);

/* Takes any RoCE packet, which may show that a pause is over. */
void pauses_add_packet(struct pauses *pauses, const struct trace_frame *frame);

/* The time for which a packet may have been held back since `from_ns`, and by which pauses. */
struct hold {
	const struct pauser *pauser; /* NULL if by none */
	uint64_t ns;
	uint64_t frame;
	uint64_t end_ns;
};

struct hold pauses_find_hold(const struct pauses *pauses, const struct trace_frame *frame,
			     uint64_t from_ns);

/* Closes what is open, finds the stations' addresses, and reports pauses that do not end. */
void pauses_finish(struct pauses *pauses, const struct flows *flows, uint64_t last_ns,
		   struct findings *findings);

struct phrase phrase_mac(uint64_t mac);

/* "192.0.2.2 (02:00:c0:00:02:02) paused priority 3" */
struct phrase phrase_pauser(const struct pauser *pauser);
