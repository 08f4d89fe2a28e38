/* SPDX-License-Identifier: BSD-3-Clause */
/* Copies to or from one process's memory, which wait to become one system call. */
#pragma once

#include "mem/keys.h"

#define BATCH_COPIES 128
#define TAIL_LEN 8U /* the last bytes of a message, which programs poll */

struct batch {
	const struct address_space *space;
	unsigned int count;
	struct iovec theirs[BATCH_COPIES];
	struct iovec ours[BATCH_COPIES];
};

/* False if the batch must be flushed before `copies` more for this range are added. */
static inline bool batch_admits(const struct batch *batch, const struct mr_range *range,
				unsigned int copies)
{
	return !batch->count ||
	       (batch->space == mr_range_space(range) && batch->count + copies <= BATCH_COPIES);
}

/* Returns the copy's index. */
static inline unsigned int batch_add(struct batch *batch, const struct mr_range *range,
				     const void *ours, uint32_t len)
{
	batch->space = mr_range_space(range);
	batch->theirs[batch->count] = (struct iovec){(void *)mr_range_address(range), len};
	batch->ours[batch->count] = (struct iovec){(void *)ours, len};
	return batch->count++;
}

/* Makes the copies from `first` up to `end`, in order. Returns the first that failed, or `end`. */
unsigned int batch_run(const struct batch *batch, enum address_space_direction direction,
		       unsigned int first, unsigned int end);
