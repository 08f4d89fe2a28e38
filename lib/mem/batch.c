/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/batch.h"

/* The kernel looks up and pins the pages of each range anew, so adjacent ones are joined. */
static unsigned int join_ranges(struct iovec *ranges, const struct iovec *theirs,
				unsigned int count)
{
	unsigned int joined = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (i && (uintptr_t)theirs[i - 1].iov_base + theirs[i - 1].iov_len ==
				 (uintptr_t)theirs[i].iov_base)
			ranges[joined - 1].iov_len += theirs[i].iov_len;
		else
			ranges[joined++] = theirs[i];
	}
	return joined;
}

unsigned int batch_run(const struct batch *batch, enum address_space_direction direction,
		       unsigned int first, unsigned int end)
{
	struct iovec ranges[BATCH_COPIES];
	size_t moved;

	if (first == end)
		return end;
	moved = address_space_move(batch->space, direction, ranges,
				   join_ranges(ranges, &batch->theirs[first], end - first),
				   &batch->ours[first], end - first);
	for (; first < end && moved >= batch->ours[first].iov_len; first++)
		moved -= batch->ours[first].iov_len;
	return first;
}
