/* SPDX-License-Identifier: BSD-3-Clause */
/* Payloads in registers of 512 bits. Headers are too short to fill them, and go to the narrow. */
#define CLMUL_WIDE
#include "crc/crc32_fold.h"

#ifdef CLMUL_NAME

static const struct crc32_method *narrow;

CLMUL_TARGET static uint32_t wide_update(uint32_t crc, const void *data, size_t len)
{
	if (len <= REACH)
		return narrow->update(crc, data, len);
	return ~sum_blocks(~crc, (struct input){.from = data, .len = len});
}

CLMUL_TARGET static uint32_t wide_copy(uint32_t crc, void *to, const void *from, size_t len)
{
	if (len <= REACH)
		return narrow->copy(crc, to, from, len);
	return ~sum_blocks(~crc,
			   (struct input){.from = from, .to = to, .len = len, .copies = true});
}

CLMUL_TARGET static uint32_t wide_masked(uint32_t crc, const void *data, size_t len,
					 const struct crc32_mask *mask)
{
	if (len <= REACH)
		return narrow->masked(crc, data, len, mask);
	return ~sum_blocks(~crc,
			   (struct input){.from = data, .mask = mask, .len = len, .masks = true});
}

const struct crc32_method *crc32_wide(void)
{
	static const struct crc32_method method = {"avx512", wide_update, wide_copy, wide_masked};

	narrow = crc32_vector();
	if (!narrow || !clmul_is_supported())
		return NULL;
	if (!constants.barrett[0])
		derive_constants();
	return &method;
}

#else

const struct crc32_method *crc32_wide(void)
{
	return NULL;
}

#endif
