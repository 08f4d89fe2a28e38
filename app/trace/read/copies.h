/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells a packet that the capture shows again from one that was sent again. It shows a packet
 * twice if it was merged from both ends, mirrors two ports, or covers all of a host's interfaces.
 */
#pragma once

#include "trace/read/paths.h"

/* A copy must come within this many packets of its original. */
#define COPIES_REMEMBERED (1U << 17)
#define COPY_BUCKET_BITS 18
#define COPY_STREAM_BITS 13
#define SIGHTINGS_MAX 8

struct copies {
	struct paths paths;
	uint64_t count;
	uint32_t buckets[1 << COPY_BUCKET_BITS]; /* the low bits of an `index` */

	/* A ring, by `index`, which counts from 1 */
	struct original {
		uint64_t identity;
		uint64_t frame;
		uint64_t time_ns;
		uint64_t serial; /* in its path, or 0 */
		uint32_t next_in_bucket;
		uint32_t psn;
		uint16_t points[SIGHTINGS_MAX];
		uint8_t sightings;
		uint8_t tap; /* of the first */
		bool has_ce_mark;
	} originals[COPIES_REMEMBERED];

	/* A cache. One QP's requests stay in order on their way, and so do its responses. */
	struct copy_stream {
		uint64_t key;
		uint32_t copied[TAPS_MAX]; /* the `index` of the latest packet that each tap copied
					    */
		uint16_t copied_id;
		uint16_t newest_id;
		uint16_t newest_point;
		bool has_begun;
		uint32_t first_psn;
		uint32_t newest_psn;
	} streams[1 << COPY_STREAM_BITS];
};

/* Takes zeros. */
void copies_init(struct copies *copies);
void copies_free(struct copies *copies);

/* Sets the `sighting` of a frame that has headers. A late one gets `follows` and an earlier time.
 */
void copies_add(struct copies *copies, struct trace_frame *frame);

/* How often the packet that was first seen in this frame has been seen. 0 if it is forgotten. */
uint8_t copies_sightings(const struct copies *copies, uint64_t frame, uint32_t psn);
