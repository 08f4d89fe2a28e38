/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/verdict.h"

void role_mismatch(const struct role *role, const struct record *at, struct phrase expected,
		   struct phrase got)
{
	if (!verdict_differs(role->verdict))
		role->verdict->difference =
			(struct difference){at->number, role->name, expected, got};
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
