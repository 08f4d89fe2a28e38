/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program that gets its replies as WRITEs polls for its own completion, and then spins on its
 * memory. An engine inside it would be left to its thread just as the reply comes, and that has to
 * win a CPU first. So once several posts in a row were each followed by a WRITE, the poll lingers
 * in the engine until the next has come. Each time that it does not, the next try is rarer.
 */
#pragma once

#include <rte_common.h>
#include <stdbool.h>

#include "abi/wait.h"

struct lingering {
	uint64_t posted_at;
	uint32_t replies; /* in a row */
	uint32_t backoff; /* how many more it takes than for a dialogue */
	bool replied;	  /* a WRITE has come since the last post */
};

static inline bool linger_is_wanted(const struct lingering *linger)
{
	return linger->replies >= WAIT_DIALOGUE_REPLIES + linger->backoff;
}

static inline void linger_note_post(struct lingering *linger, uint64_t now)
{
	if (!linger->replied || now - linger->posted_at > WAIT_PAUSE_NS)
		linger->replies = 0;
	else if (linger_is_wanted(linger))
		linger->backoff -= linger->backoff > 0;
	else
		linger->replies++;
	linger->posted_at = now;
	linger->replied = false;
}

/* After a round that a poll has run: true if it should run another. */
static inline bool linger_goes_on(struct lingering *linger, uint64_t now)
{
	if (linger->replied || !linger_is_wanted(linger))
		return false;
	if (now - linger->posted_at < WAIT_POLL_NS)
		return true;
	linger->replies = 0;
	linger->backoff = RTE_MIN(2 * linger->backoff + 1, (uint32_t)WAIT_BACKOFF_MAX);
	return false;
}
