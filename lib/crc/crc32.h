/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet's CRC-32, chained as zlib chains it: start with 0 and pass each result on. */
#pragma once

#include "crc/crc32_method.h"

/* Runs on any processor. */
extern const struct crc32_method crc32_isal;

/* The fastest method for this processor. Hidden, so that using it takes no load from the GOT. */
extern const struct crc32_method *crc32_chosen __attribute__((visibility("hidden")));

static inline uint32_t crc32_update(uint32_t crc, const void *data, size_t len)
{
	return crc32_chosen->update(crc, data, len);
}

/* Copies while it sums. The result describes `to`, even if `from` changes meanwhile. */
static inline uint32_t crc32_copy(uint32_t crc, void *to, const void *from, size_t len)
{
	return crc32_chosen->copy(crc, to, from, len);
}

/* Sums at least CRC32_MASKED_MIN bytes, the first of them as if ORed with the mask. */
static inline uint32_t crc32_masked(uint32_t crc, const void *data, size_t len,
				    const struct crc32_mask *mask)
{
	return crc32_chosen->masked(crc, data, len, mask);
}
