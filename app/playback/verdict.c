/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/verdict.h"

void verdict_differ(struct verdict *verdict, const char *role, uint64_t frame,
		    struct phrase expected, struct phrase got)
{
	if (!verdict_differs(verdict))
		verdict->difference = (struct difference){frame, role, expected, got};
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
