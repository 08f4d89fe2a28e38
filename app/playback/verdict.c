/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/verdict.h"

void judge_differ(const struct judge *judge, const struct record *at, struct phrase expected,
		  struct phrase got)
{
	if (!verdict_differs(judge->verdict))
		judge->verdict->difference =
			(struct difference){at->number, judge->name, expected, got};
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
