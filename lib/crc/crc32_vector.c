/* SPDX-License-Identifier: BSD-3-Clause */
#include "crc/crc32_fold.h"

#ifdef CLMUL_NAME

CLMUL_TARGET static uint32_t vector_update(uint32_t crc, const void *data, size_t len)
{
	return sum_input(crc, (struct input){.from = data, .len = len});
}

CLMUL_TARGET static uint32_t vector_copy(uint32_t crc, void *to, const void *from, size_t len)
{
	return sum_input(crc, (struct input){.from = from, .to = to, .len = len, .copies = true});
}

CLMUL_TARGET static uint32_t vector_masked(uint32_t crc, const void *data, size_t len,
					   const struct crc32_mask *mask)
{
	return ~sum_blocks(~crc,
			   (struct input){.from = data, .mask = mask, .len = len, .masks = true});
}

const struct crc32_method *crc32_vector(void)
{
	static const struct crc32_method method = {CLMUL_NAME, vector_update, vector_copy,
						   vector_masked};

	if (!clmul_is_supported())
		return NULL;
	if (!constants.barrett[0])
		derive_constants();
	return &method;
}

#else

const struct crc32_method *crc32_vector(void)
{
	return NULL;
}

#endif
