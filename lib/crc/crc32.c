/* SPDX-License-Identifier: BSD-3-Clause */
#include "crc/crc32.h"

#include <isa-l/crc.h>
#include <string.h>

static uint32_t isal_update(uint32_t crc, const void *data, size_t len)
{
	return crc32_gzip_refl(crc, data, len);
}

static uint32_t isal_copy(uint32_t crc, void *to, const void *from, size_t len)
{
	return len ? crc32_gzip_refl(crc, memcpy(to, from, len), len) : crc;
}

static uint32_t isal_masked(uint32_t crc, const void *data, size_t len,
			    const struct crc32_mask *mask)
{
	const size_t head = len < CRC32_MASKED_MAX ? len : CRC32_MASKED_MAX;
	const size_t rest = head - CRC32_MASKED_MIN;
	uint8_t masked[CRC32_MASKED_MAX] = {0};

	/* Two copies of a fixed length, which may overlap, cost far less than one of any length. */
	memcpy(masked, data, CRC32_MASKED_MIN);
	memcpy(masked + rest, (const uint8_t *)data + rest, CRC32_MASKED_MIN);
	for (size_t i = 0; i < sizeof(masked); i++)
		masked[i] |= mask->bytes[i];
	crc = crc32_gzip_refl(crc, masked, head);
	return head < len ? crc32_gzip_refl(crc, (const uint8_t *)data + head, len - head) : crc;
}

const struct crc32_method crc32_isal = {"isal", isal_update, isal_copy, isal_masked};

const struct crc32_method *crc32_chosen = &crc32_isal;

__attribute__((constructor)) static void choose(void)
{
	const struct crc32_method *vector = crc32_wide() ?: crc32_vector();

	if (vector)
		crc32_chosen = vector;
}
