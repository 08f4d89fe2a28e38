/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/crc32.h"

#include <isa-l/crc.h>
#include <string.h>

uint32_t crc32_update(uint32_t crc, const void *data, size_t len)
{
	return crc32_gzip_refl(crc, data, len);
}

uint32_t crc32_copy(uint32_t crc, void *to, const void *from, size_t len)
{
	memcpy(to, from, len);
	return crc32_gzip_refl(crc, to, len);
}
