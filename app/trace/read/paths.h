/* SPDX-License-Identifier: BSD-3-Clause */
/* The way from one host to another, and the points on it where a capture shows their packets. */
#pragma once

#include <sys/queue.h>

#include "trace/read/frame.h"

#define PATHS_MAX (1U << 17)
#define PATH_BUCKET_BITS 15
#define TAPS_MAX 16

struct delays {
	uint64_t count;
	int64_t min_ns;
	int64_t max_ns;
	double sum_ns;
};

void delays_add(struct delays *delays, int64_t ns);

/* A capture point. Those that look alike are told apart by the order in which they see a packet. */
struct tap {
	uint16_t point;
	uint8_t rank; /* among those */
	uint8_t hop_limit;
	uint64_t place;

	uint64_t frame; /* that first showed its latest packet */

	/* Of the latest packet of which it showed a copy */
	bool follows; /* it has shown no new packet since */
	uint64_t serial;
	int64_t lag_ns;

	/* With a rank above 0: the evidence that it exists */
	int credit;
	uint64_t path_serial; /* at the latest repeat */

	uint8_t leader; /* the tap from which `delays` are measured */
	struct delays delays;
};

struct path {
	struct ip_addr src;
	struct ip_addr dst;
	struct path *next_in_bucket;
	STAILQ_ENTRY(path) link;
	struct path *reverse; /* or NULL */

	uint64_t serial;     /* counts packets, but not resends and CNPs */
	uint64_t nak_serial; /* what that was when the other host last sent a NAK */
	uint64_t newest_ns;
	uint64_t newest_stream;
	int64_t skew_ns; /* between taps that look alike, as IP IDs have shown it */
	bool counts_ids; /* the sender gives each packet the next IP ID */
	uint8_t most_sightings;
	uint8_t tap_count;
	struct tap *taps;
};

struct paths {
	uint32_t count;
	STAILQ_HEAD(, path) all;
	struct path *buckets[1 << PATH_BUCKET_BITS];
};

/* Takes zeros. */
void paths_init(struct paths *paths);
void paths_free(struct paths *paths);

/* These two add what is not there. They return NULL past their limits or without memory. */
struct path *paths_get(struct paths *paths, const struct packet *packet);
struct tap *path_get_tap(struct path *path, const struct trace_frame *frame, uint8_t rank);

/* `later` has shown a packet this long after the tap with index `first`. */
void path_add_delay(struct path *path, uint8_t first, struct tap *later, int64_t ns);

/*
 * The time from the tap nearest the sender to the farthest; no samples without two, or for NULL. If
 * they have a clock each, the difference is in it, and cancels against that of the reverse path.
 */
struct delays path_delays(const struct path *path);

static inline uint16_t point_of(const struct trace_frame *frame)
{
	return (uint16_t)(frame->envelope.point >> 48);
}
