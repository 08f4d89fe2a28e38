/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/replay/verdict.h"

#include <stdio.h>

void verdict_differ(struct verdict *verdict, const char *role, uint64_t frame, const char *expected,
		    const char *got)
{
	struct difference *difference = &verdict->difference;

	if (verdict_differs(verdict))
		return;
	difference->frame = frame;
	difference->role = role;
	snprintf(difference->expected, sizeof(difference->expected), "%s", expected);
	snprintf(difference->got, sizeof(difference->got), "%s", got);
}

void verdict_merge(struct verdict *total, const struct verdict *part)
{
	total->frames += part->frames;
	total->completions += part->completions;
	total->lost += part->lost;
	if (verdict_differs(part) &&
	    (!verdict_differs(total) || part->difference.frame < total->difference.frame))
		total->difference = part->difference;
}
