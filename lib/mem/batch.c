/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/batch.h"

#ifdef __x86_64__
#define ACCESSES_KEEP_ORDER true
#else
#define ACCESSES_KEEP_ORDER false
#endif

/*
 * The kernel looks up and pins the pages of each range anew, so adjacent ones are joined. But its
 * only barrier comes with unpinning them, so where one is needed, a flag is a range of its own.
 */
static bool may_join(const struct iovec *before, const struct iovec *after)
{
	return (uintptr_t)before->iov_base + before->iov_len == (uintptr_t)after->iov_base &&
	       (ACCESSES_KEEP_ORDER || (before->iov_len > TAIL_LEN && after->iov_len > TAIL_LEN));
}

static unsigned int join_ranges(struct iovec *ranges, const struct iovec *theirs,
				unsigned int count)
{
	unsigned int joined = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (i && may_join(&theirs[i - 1], &theirs[i]))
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
