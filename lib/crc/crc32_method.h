/* SPDX-License-Identifier: BSD-3-Clause */
/* What an implementation of crc32.h provides. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CRC32_MASKED_MIN 32
#define CRC32_MASKED_MAX 64

struct crc32_mask {
	uint8_t bytes[CRC32_MASKED_MAX + CRC32_MASKED_MIN]; /* zeros from CRC32_MASKED_MAX on */
};

struct crc32_method {
	const char *name;
	uint32_t (*update)(uint32_t crc, const void *data, size_t len);
	uint32_t (*copy)(uint32_t crc, void *to, const void *from, size_t len);
	uint32_t (*masked)(uint32_t crc, const void *data, size_t len,
			   const struct crc32_mask *mask);
};

/* NULL unless the processor has VPCLMULQDQ or PMULL. The first call must not race with another. */
const struct crc32_method *crc32_vector(void);

/* The same, but it needs AVX-512 too. */
const struct crc32_method *crc32_wide(void);
