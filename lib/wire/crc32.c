/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/crc32.h"

#include <isa-l/crc.h>
#include <string.h>

#include "wire/crc32_method.h"

static uint32_t isal_update(uint32_t crc, const void *data, size_t len)
{
	return crc32_gzip_refl(crc, data, len);
}

static uint32_t isal_copy(uint32_t crc, void *to, const void *from, size_t len)
{
	return len ? crc32_gzip_refl(crc, memcpy(to, from, len), len) : crc;
}

const struct crc32_method crc32_isal = {"isal", isal_update, isal_copy};

static const struct crc32_method *chosen = &crc32_isal;

__attribute__((constructor)) static void choose(void)
{
	const struct crc32_method *vector = crc32_vector();

	if (vector)
		chosen = vector;
}

const struct crc32_method *crc32_chosen(void)
{
	return chosen;
}

uint32_t crc32_update(uint32_t crc, const void *data, size_t len)
{
	return chosen->update(crc, data, len);
}

uint32_t crc32_copy(uint32_t crc, void *to, const void *from, size_t len)
{
	return chosen->copy(crc, to, from, len);
}
