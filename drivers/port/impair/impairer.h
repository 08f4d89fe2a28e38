/* SPDX-License-Identifier: BSD-3-Clause */
/* Applies an impairment to one stream of frames. It belongs to one thread, and reads no clock. */
#pragma once

#include "port/impair/impairment.h"

#define IMPAIRER_HELD_MAX 32768U
/* Frames beyond so many wait on the heap, so that a long delay does not drain the mbuf pools. */
#define IMPAIRER_MBUFS_MAX 256U
/* How long a reordered frame waits for another to overtake it. */
#define IMPAIRER_REORDER_NS 1000000

struct rte_mbuf;
struct rte_mempool;

/* clang-format off */
#define IMPAIR_COUNTER_LIST(X) \
	X(IMPAIR_LOST, "lost", "Dropped: on purpose, by the impairment") \
	X(IMPAIR_DUPLICATED, "duplicated", "Frames that the impairment duplicated") \
	X(IMPAIR_REORDERED, "reordered", "Frames that the impairment reordered") \
	X(IMPAIR_CORRUPTED, "corrupted", "Frames that the impairment corrupted") \
	X(IMPAIR_MARKED, "marked", "Frames that the impairment marked as congested") \
	X(IMPAIR_DELAYED, "delayed", "Frames that the impairment delayed") \
	X(IMPAIR_OVERFLOWED, "overflowed", \
	  "Dropped: the impairment had no room to hold or copy them")

#define X(counter, ...) counter,
enum impair_counter { IMPAIR_COUNTER_LIST(X) IMPAIR_COUNTERS };
#undef X
/* clang-format on */

struct held_frame {
	struct rte_mbuf *frame; /* or NULL, if it has been spilled */
	struct spilled_frame *spilled;
	uint64_t due;
};

/* Zero it, then set `direction` and `copies`. */
struct impairer {
	enum direction direction;   /* of the rules that it applies */
	struct rte_mempool *copies; /* of mbufs that hold any frame whole */

	struct impairment *impairment;
	unsigned short random[3];
	_Atomic uint64_t counters[IMPAIR_COUNTERS];
	struct held_frame overtaken;
	uint32_t head;
	uint32_t count;
	struct held_frame held[IMPAIRER_HELD_MAX]; /* a ring, in the order of their times */
};

/*
 * The impairment must last until the next call. Each `stream` draws other numbers from its seed.
 * Frames that are being held keep their times.
 */
void impairer_set(struct impairer *impairer, struct impairment *impairment, unsigned int stream);

/*
 * Takes `count` frames, and puts in their place up to `room` whose time has come. Returns their
 * number. A frame that refers to other memory is copied before it is changed or held back.
 */
uint32_t impairer_pass(struct impairer *impairer, struct rte_mbuf **frames, uint32_t count,
		       uint32_t room, uint64_t now);

/* Replaces a frame that refers to other memory by a copy. Returns NULL, and counts, if it can't. */
struct rte_mbuf *impairer_detach(struct impairer *impairer, struct rte_mbuf *frame);

/* When the next frame is due, or UINT64_MAX if it holds none. */
uint64_t impairer_deadline(const struct impairer *impairer);

/* Frees the frames that it holds. */
void impairer_clear(struct impairer *impairer);
