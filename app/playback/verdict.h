/* SPDX-License-Identifier: BSD-3-Clause */
/* What playing a host has shown. */
#pragma once

#include "playback/learn/record.h"
#include "trace/words/phrase.h"

struct difference {
	uint64_t frame; /* 0 while there is none */
	const char *role;
	struct phrase expected; /* as the capture has it */
	struct phrase got;	/* from us */
};

struct verdict {
	uint64_t frames;      /* of the host's own, that were compared */
	uint64_t completions; /* and CM events */
	uint64_t lost;	      /* frames that were held back from it */
	struct difference difference;
};

/* One of the parts that a host plays, such as the requester. */
struct role {
	struct verdict *verdict;
	const char *name;
};

/* Notes a difference at the recorded frame `at`, unless the verdict has one already. */
void role_mismatch(const struct role *role, const struct record *at, struct phrase expected,
		   struct phrase got);

/* Adds the counts, and keeps the difference that comes first in the capture. */
void verdict_merge(struct verdict *total, const struct verdict *part);

static inline bool verdict_differs(const struct verdict *verdict)
{
	return verdict->difference.frame != 0;
}
